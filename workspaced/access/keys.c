#include "workspaced/access/keys.h"

#include <string.h>

#include "common/error.h"
#include "common/ssh-key.h"
#include "workspaced/core/users.h"

#define MAX_KEYS 200
#define MAX_COMMENT 200

#define SELECT_KEYS "SELECT key, user, comment, created FROM keys"

void
ws_key_free(WsKey *key)
{
    g_free(key->key);
    g_free(key->fingerprint);
    g_free(key->user);
    g_free(key->comment);
    g_free(key);
}

static gpointer
read_key(sqlite3_stmt *row, GError **error)
{
    WsKey key = {.key = ws_row_text(row, 0),
                 .user = ws_row_text(row, 1),
                 .comment = ws_row_text(row, 2),
                 .created = sqlite3_column_int64(row, 3)};
    key.fingerprint = ws_ssh_key_fingerprint(key.key);
    return g_memdup2(&key, sizeof key);
}

GPtrArray *
ws_key_list(WsCatalog *catalog, const char *user, GError **error)
{
    return ws_catalog_select(catalog, SELECT_KEYS " WHERE user = coalesce(?, user) ORDER BY rowid",
                             WS_VALUES(WS_TEXT(user)), read_key, (GDestroyNotify)ws_key_free,
                             error);
}

static WsKey *
find(WsCatalog *catalog, const char *plain, GError **error)
{
    g_autoptr(GPtrArray) found =
        ws_catalog_select(catalog, SELECT_KEYS " WHERE key = ?", WS_VALUES(WS_TEXT(plain)),
                          read_key, (GDestroyNotify)ws_key_free, error);
    if (found != NULL && found->len == 0)
        return ws_fail_null(error, WS_ERROR_DENIED, "the key is not known, or has been removed");
    return found != NULL ? g_ptr_array_steal_index(found, 0) : NULL;
}

static gboolean
insert(WsCatalog *catalog, const char *user, const char *plain, const char *line, GError **error)
{
    const char *rest = line + strlen(plain);
    g_autofree char *comment = g_strstrip(g_strndup(rest, MAX_COMMENT));
    const char *end = rest + strcspn(rest, "\n");
    if (end[strspn(end, " \t\r\n")] != '\0')
        return ws_fail(error, WS_ERROR_INVALID, "give one key at a time");
    g_autoptr(GPtrArray) present = ws_key_list(catalog, user, error);
    if (present != NULL && present->len >= MAX_KEYS)
        return ws_fail(error, WS_ERROR_EXHAUSTED, "%s has %d keys; remove one", user, MAX_KEYS);
    return present != NULL &&
           ws_catalog_run(catalog, "INSERT INTO keys VALUES (?, ?, ?, unixepoch())",
                          WS_VALUES(WS_TEXT(plain), WS_TEXT(user), WS_TEXT(comment)), error);
}

WsKey *
ws_key_add(WsCatalog *catalog, const char *user, const char *line, GError **error)
{
    g_autofree char *plain = ws_ssh_key_normalise(line, error);
    if (plain == NULL || !ws_ssh_key_check(plain, error))
        return NULL;
    g_autoptr(WsCatalogChange) transaction = ws_catalog_begin(catalog, error);
    g_autoptr(WsUser) known = transaction == NULL ? NULL : ws_user_find(catalog, user, error);
    if (known == NULL)
        return NULL;
    g_autoptr(WsKey) key = find(catalog, plain, NULL);
    if (key != NULL && !g_str_equal(key->user, user))
        return ws_fail_null(error, WS_ERROR_CONFLICT,
                            "another user has that key; make a new one, or ask an admin");
    if (key != NULL)
        return g_steal_pointer(&key);
    return insert(catalog, user, plain, line, error) && ws_catalog_commit(transaction, error)
               ? find(catalog, plain, error)
               : NULL;
}

gboolean
ws_key_remove(WsCatalog *catalog, const char *user, const char *fingerprint, GError **error)
{
    g_autoptr(GPtrArray) keys = ws_key_list(catalog, user, error);
    if (keys == NULL)
        return FALSE;
    for (guint i = 0; i < keys->len; i++) {
        const WsKey *key = keys->pdata[i];
        if (g_str_equal(key->fingerprint, fingerprint))
            return ws_catalog_run(catalog, "DELETE FROM keys WHERE key = ?",
                                  WS_VALUES(WS_TEXT(key->key)), error);
    }
    return ws_fail(error, WS_ERROR_NOT_FOUND,
                   "no key has the fingerprint \"%.100s\"; `workspace key list` shows all",
                   fingerprint);
}

gboolean
ws_key_identify(WsCatalog *catalog, const char *line, WsCaller *out_caller, GError **error)
{
    g_autofree char *plain = ws_ssh_key_normalise(line, error);
    g_autoptr(WsKey) key = plain == NULL ? NULL : find(catalog, plain, error);
    g_autoptr(WsUser) user = key == NULL ? NULL : ws_user_find_enabled(catalog, key->user, error);
    if (user == NULL)
        return FALSE;
    *out_caller = ws_caller_of(user);
    return TRUE;
}
