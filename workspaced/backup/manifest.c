#include "workspaced/backup/manifest.h"

#include <string.h>

#include "common/error.h"
#include "common/json.h"
#include "snapshots/sha256.h"

/* The checksum and its newline. */
#define LAST_LINE_SIZE WS_CHECKSUM_SIZE

WsBackupManifest *
ws_backup_manifest_new(void)
{
    WsBackupManifest *manifest = g_new(WsBackupManifest, 1);
    manifest->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    manifest->refs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return manifest;
}

void
ws_backup_manifest_free(WsBackupManifest *manifest)
{
    g_hash_table_unref(manifest->files);
    g_hash_table_unref(manifest->refs);
    g_free(manifest);
}

static json_object *
describe_table(GHashTable *table)
{
    json_object *array = json_object_new_array();
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(table), (GCompareFunc)strcmp);
    for (const GList *name = names; name != NULL; name = name->next) {
        json_object *item = json_object_new_object();
        ws_json_set_string(item, "name", name->data);
        ws_json_set_string(item, "checksum", g_hash_table_lookup(table, name->data));
        json_object_array_add(array, item);
    }
    return array;
}

char *
ws_backup_manifest_format(const WsBackupManifest *manifest)
{
    g_autoptr(json_object) object = json_object_new_object();
    ws_json_set_string(object, "version", WS_VERSION);
    ws_json_set_time(object, "time", g_get_real_time() / G_USEC_PER_SEC);
    json_object_object_add(object, "files", describe_table(manifest->files));
    json_object_object_add(object, "refs", describe_table(manifest->refs));
    g_autofree char *json = ws_json_format(object, FALSE);
    g_autofree char *line = g_strconcat(json, "\n", NULL);
    char checksum[WS_CHECKSUM_SIZE];
    ws_sha256(line, strlen(line), checksum);
    return g_strconcat(line, checksum, "\n", NULL);
}

static gboolean
stays_inside(const char *path)
{
    g_autofree char *closed = g_strconcat("/", path, "/", NULL);
    return strstr(closed, "//") == NULL && strstr(closed, "/../") == NULL;
}

static gboolean
read_table(WsJsonReader *reader, const char *key, GHashTable *table, GError **error)
{
    ws_json_require(reader, key);
    json_object *array = ws_json_read_member(reader, key, json_type_array);
    for (gsize i = 0; array != NULL && i < json_object_array_length(array); i++) {
        g_auto(WsJsonReader) item = ws_json_reader(json_object_array_get_idx(array, i));
        g_autofree char *name = ws_json_read_string(&item, "name");
        g_autofree char *checksum = ws_json_read_string(&item, "checksum");
        if (name == NULL || checksum == NULL || !stays_inside(name) ||
            !g_regex_match_simple("^[0-9a-f]{64}\\z", checksum, G_REGEX_RAW, 0))
            return ws_fail(error, WS_ERROR_CORRUPT, "item %zu of \"%s\" is not valid", i + 1, key);
        g_hash_table_insert(table, g_steal_pointer(&name), g_steal_pointer(&checksum));
    }
    return ws_json_reader_finish(reader, error);
}

static gboolean
read_manifest(WsBackupManifest *manifest, const char *text, gsize size, GError **error)
{
    gsize length = size - MIN(size, LAST_LINE_SIZE);
    char checksum[WS_CHECKSUM_SIZE];
    ws_sha256(text, length, checksum);
    if (length == 0 || memcmp(text + length, checksum, sizeof checksum - 1) != 0)
        return ws_fail(error, WS_ERROR_CORRUPT, "it does not match its checksum");
    g_autoptr(json_object) object = ws_json_parse(text, length, error);
    g_auto(WsJsonReader) reader = ws_json_reader(object);
    return object != NULL && read_table(&reader, "files", manifest->files, error) &&
           read_table(&reader, "refs", manifest->refs, error) &&
           (g_hash_table_contains(manifest->files, WS_MANIFEST_CATALOG) ||
            ws_fail(error, WS_ERROR_CORRUPT, "it names no catalog"));
}

WsBackupManifest *
ws_backup_manifest_parse(const char *text, gsize size, GError **error)
{
    g_autoptr(WsBackupManifest) manifest = ws_backup_manifest_new();
    g_autoptr(GError) failure = NULL;
    if (!read_manifest(manifest, text, size, &failure))
        return ws_fail_null(error, WS_ERROR_CORRUPT, "the manifest is damaged: %s",
                            failure->message);
    return g_steal_pointer(&manifest);
}
