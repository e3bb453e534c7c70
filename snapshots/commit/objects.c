#include "snapshots/commit/objects.h"

#include <string.h>

#include "snapshots/failure.h"
#include "snapshots/sha256.h"

/* Where a commit has its tree, followed by that folder's attributes. */
#define COMMIT_ROOT_TREE 6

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

gboolean
ws_object_check(WsStore *store, const WsObjectName *name, GCancellable *cancellable, GError **error)
{
    g_autofree char *checksum = ostree_checksum_from_bytes(name->checksum);
    return ostree_repo_fsck_object(ws_store_repo(store), name->type, checksum, cancellable,
                                   error) ||
           ws_adopt(error, WS_ERROR_CORRUPT);
}
