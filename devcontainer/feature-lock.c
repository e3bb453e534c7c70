#include "devcontainer/feature-lock.h"

#include <string.h>

#include "devcontainer/jsonc.h"

#define LOCK_NAME "devcontainer-lock.json"

struct WsFeatureLock {
    char *file;
    GHashTable *digests; /* by the reference, in lower case */
};

char *
ws_feature_lock_path(const char *config_path)
{
    const char *slash = strrchr(config_path, '/');
    const char *name = slash != NULL ? slash + 1 : config_path;
    return g_strdup_printf("%.*s%s" LOCK_NAME, (int)(name - config_path), config_path,
                           *name == '.' ? "." : "");
}

static const char *
string_of(const WsJsonc *node)
{
    return node != NULL && ws_jsonc_is(node, json_type_string) ? ws_jsonc_text(node) : "";
}

static gboolean
read_entry(WsFeatureLock *self, const WsJsonc *entry, GError **error)
{
    const WsJsonc *integrity = ws_jsonc_member(entry, "integrity");
    const WsJsonc *resolved = ws_jsonc_member(entry, "resolved");
    const char *digest = string_of(integrity);
    if (!ws_feature_is_digest(digest))
        return ws_fail_at(error, (integrity != NULL ? integrity : entry)->place,
                          "the \"integrity\" of %s must be sha256: and 64 hex digits", entry->key);

    const char *named = strstr(string_of(resolved), "@sha256:");
    if (resolved != NULL && named != NULL && !g_str_equal(named + 1, digest))
        return ws_fail_at(error, resolved->place,
                          "\"resolved\" and \"integrity\" of %s have different digests; remove the "
                          "entry, or make the lockfile again",
                          entry->key);
    g_hash_table_insert(self->digests, g_ascii_strdown(entry->key, -1), g_strdup(digest));
    return TRUE;
}

WsFeatureLock *
ws_feature_lock_parse(const char *file, const char *text, GError **error)
{
    g_autoptr(WsFeatureLock) self = g_new(WsFeatureLock, 1);
    self->file = g_strdup(file);
    self->digests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    /* An empty file asks other tools to start one. */
    gboolean is_blank = text[strspn(text, " \t\r\n")] == '\0';
    g_autoptr(WsJsonc) root = ws_jsonc_parse(file, is_blank ? "{}" : text, error);
    if (root == NULL)
        return NULL;
    const WsJsonc *features = ws_jsonc_member(root, "features");
    const WsJsonc *object = features != NULL ? features : root;
    if (!ws_jsonc_is(object, json_type_object))
        return ws_fail_null_at(error, object->place, "this must be an object");
    for (guint i = 0; features != NULL && i < features->children->len; i++) {
        if (!read_entry(self, features->children->pdata[i], error))
            return NULL;
    }
    return g_steal_pointer(&self);
}

void
ws_feature_lock_free(WsFeatureLock *lock)
{
    g_free(lock->file);
    g_hash_table_unref(lock->digests);
    g_free(lock);
}

const char *
ws_feature_lock_file(const WsFeatureLock *lock)
{
    return lock->file;
}

const char *
ws_feature_lock_find(const WsFeatureLock *lock, const WsFeatureReference *reference)
{
    g_autofree char *full = ws_feature_reference_format(reference);
    const char *spellings[] = {reference->text, full};
    const char *digest = NULL;
    for (gsize i = 0; digest == NULL && i < G_N_ELEMENTS(spellings); i++) {
        g_autofree char *key = g_ascii_strdown(spellings[i], -1);
        digest = g_hash_table_lookup(lock->digests, key);
    }
    return digest;
}
