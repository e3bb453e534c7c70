#include "snapshots/commit/objects.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "common/fd.h"
#include "snapshots/failure.h"
#include "snapshots/sha256.h"

/* Where a commit has its tree, followed by that folder's attributes. */
#define COMMIT_ROOT_TREE 6

#define FILE_HEADER_TYPE "(tuuuusa(ayay))"
#define MAX_FILE_HEADER (1024 * 1024)
#define CHUNK_SIZE (64 * 1024)

WsObjectName
ws_object_name(OstreeObjectType type, const char *checksum)
{
    WsObjectName name = {.type = type};
    ostree_checksum_inplace_to_bytes(checksum, name.checksum);
    return name;
}

static guint
hash_name(gconstpointer name)
{
    guint hash = 0;
    memcpy(&hash, name, sizeof hash);
    return hash;
}

static gboolean
is_same_name(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(WsObjectName)) == 0;
}

GHashTable *
ws_object_table_new(GDestroyNotify free_value)
{
    return g_hash_table_new_full(hash_name, is_same_name, g_free, free_value);
}

typedef struct {
    WsPartFunc visit;
    gpointer data;
} Visitor;

static gboolean
visit_member(Visitor visitor, GVariant *tuple, gsize index, OstreeObjectType type,
             const char *entry_name, GError **error)
{
    g_autoptr(GVariant) member = g_variant_get_child_value(tuple, index);
    const guchar *checksum = ostree_checksum_bytes_peek_validate(member, error);
    if (checksum == NULL)
        return ws_adopt(error, WS_ERROR_CORRUPT);
    WsObjectName part = {.type = type};
    memcpy(part.checksum, checksum, sizeof part.checksum);
    return visitor.visit(&part, entry_name, visitor.data, error);
}

static gboolean
visit_folder(Visitor visitor, GVariant *tuple, gsize index, const char *entry_name, GError **error)
{
    return visit_member(visitor, tuple, index, OSTREE_OBJECT_TYPE_DIR_TREE, entry_name, error) &&
           visit_member(visitor, tuple, index + 1, OSTREE_OBJECT_TYPE_DIR_META, entry_name, error);
}

static gboolean
visit_rows(Visitor visitor, GVariant *tree, gboolean are_folders, GError **error)
{
    g_autoptr(GVariant) rows = g_variant_get_child_value(tree, are_folders);
    for (gsize i = 0, count = g_variant_n_children(rows); i < count; i++) {
        g_autoptr(GVariant) row = g_variant_get_child_value(rows, i);
        g_autoptr(GVariant) name = g_variant_get_child_value(row, 0);
        const char *text = g_variant_get_string(name, NULL);
        if (are_folders ? !visit_folder(visitor, row, 1, text, error)
                        : !visit_member(visitor, row, 1, OSTREE_OBJECT_TYPE_FILE, text, error))
            return FALSE;
    }
    return TRUE;
}

gboolean
ws_object_visit_parts(WsStore *store, const WsObjectName *name, WsPartFunc visit, gpointer data,
                      GError **error)
{
    if (name->type != OSTREE_OBJECT_TYPE_COMMIT && name->type != OSTREE_OBJECT_TYPE_DIR_TREE)
        return TRUE;
    g_autofree char *checksum = ostree_checksum_from_bytes(name->checksum);
    g_autoptr(GVariant) object = NULL;
    if (!ostree_repo_load_variant(ws_store_repo(store), name->type, checksum, &object, error))
        return ws_adopt(error, WS_ERROR_CORRUPT);

    /* A damaged tree would hide objects that are in use. */
    char actual[WS_CHECKSUM_SIZE];
    ws_sha256(g_variant_get_data(object), g_variant_get_size(object), actual);
    if (!g_str_equal(actual, checksum))
        return ws_fail(error, WS_ERROR_CORRUPT, "object %s is damaged", checksum);
    Visitor visitor = {visit, data};
    if (name->type == OSTREE_OBJECT_TYPE_COMMIT)
        return visit_folder(visitor, object, COMMIT_ROOT_TREE, NULL, error);
    return visit_rows(visitor, object, FALSE, error) && visit_rows(visitor, object, TRUE, error);
}

static gboolean
hash_stream(GInputStream *input, char out_checksum[WS_CHECKSUM_SIZE], guint64 *out_size,
            GCancellable *cancellable, GError **error)
{
    g_autoptr(WsSha256) digest = ws_sha256_new();
    guint8 chunk[CHUNK_SIZE];
    gssize count = 0;
    for (*out_size = 0;
         (count = g_input_stream_read(input, chunk, sizeof chunk, cancellable, error)) > 0;
         *out_size += count)
        ws_sha256_add(digest, chunk, count);
    ws_sha256_finish(digest, out_checksum);
    return count == 0;
}

/* OSTree trusts a file's header, and reads past the end of a damaged one. It is a length, padding,
 * and a variant. */
static gboolean
check_header(OstreeRepo *repo, const char *checksum, GError **error)
{
    g_autofree char *path = g_strdup_printf("objects/%.2s/%s.filez", checksum, checksum + 2);
    ws_autofd int fd = openat(ostree_repo_get_dfd(repo), path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return errno == ENOENT ? ws_fail(error, WS_ERROR_CORRUPT, "object %s is missing", checksum)
                               : ws_fail_errno(error, "cannot open object %s", checksum);
    }
    guint32 start[2] = {0};
    guint32 size =
        ws_fd_read_all(fd, start, sizeof start) == sizeof start ? GUINT32_FROM_BE(start[0]) : 0;
    g_autofree guint8 *bytes = size <= MAX_FILE_HEADER ? g_malloc(size) : NULL;
    g_autoptr(GVariant) header = bytes != NULL && ws_fd_read_all(fd, bytes, size) == size
                                     ? g_variant_new_from_data(G_VARIANT_TYPE(FILE_HEADER_TYPE),
                                                               bytes, size, FALSE, NULL, NULL)
                                     : NULL;
    return (header != NULL && g_variant_is_normal_form(header)) ||
           ws_fail(error, WS_ERROR_CORRUPT, "object %s is damaged", checksum);
}

/* A file's checksum does not cover the size in its header, and OSTree's own check ignores that. */
static gboolean
check_file(OstreeRepo *repo, const char *checksum, GCancellable *cancellable, GError **error)
{
    g_autoptr(GInputStream) content = NULL;
    g_autoptr(GFileInfo) info = NULL;
    g_autoptr(GVariant) xattrs = NULL;
    g_autoptr(GInputStream) object = NULL;
    guint64 stated_size = 0;
    guint64 size = 0;
    char actual[WS_CHECKSUM_SIZE];
    if (!check_header(repo, checksum, error))
        return FALSE;
    if (!ostree_repo_load_file(repo, checksum, &content, &info, &xattrs, cancellable, error) ||
        !ostree_raw_file_to_content_stream(content, info, xattrs, &object, &stated_size,
                                           cancellable, error) ||
        !hash_stream(object, actual, &size, cancellable, error))
        return ws_fail_in(error, "object %s", checksum);
    return (g_str_equal(actual, checksum) && (content == NULL || size == stated_size)) ||
           ws_fail(error, WS_ERROR_CORRUPT, "object %s is damaged", checksum);
}

gboolean
ws_object_check(WsStore *store, const WsObjectName *name, GCancellable *cancellable, GError **error)
{
    OstreeRepo *repo = ws_store_repo(store);
    g_autofree char *checksum = ostree_checksum_from_bytes(name->checksum);
    gboolean is_sound =
        name->type == OSTREE_OBJECT_TYPE_FILE
            ? check_file(repo, checksum, cancellable, error)
            : ostree_repo_fsck_object(repo, name->type, checksum, cancellable, error);
    return is_sound || ws_adopt(error, WS_ERROR_CORRUPT);
}
