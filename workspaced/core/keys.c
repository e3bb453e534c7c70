#include "workspaced/core/keys.h"

#include "common/error.h"
#include "common/ssh-key.h"

gboolean
ws_key_add(WsCatalog *catalog, const char *key, GError **error)
{
    g_autofree char *plain = ws_ssh_key_normalise(key, error);
    return plain != NULL &&
           ws_catalog_run(catalog, "INSERT OR IGNORE INTO ssh_keys VALUES (?, unixepoch())",
                          WS_VALUES(WS_TEXT(plain)), error);
}

gboolean
ws_key_check(WsCatalog *catalog, const char *key, GError **error)
{
    g_autofree char *plain = ws_ssh_key_normalise(key, error);
    if (plain == NULL)
        return FALSE;
    g_autoptr(GPtrArray) rows = ws_catalog_select_texts(
        catalog, "SELECT key FROM ssh_keys WHERE key = ?", WS_VALUES(WS_TEXT(plain)), error);
    return rows != NULL &&
           (rows->len > 0 || ws_fail(error, WS_ERROR_DENIED, "the key is not known"));
}
