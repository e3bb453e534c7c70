#include "workspaced/access/tokens.h"

#include <string.h>

#include "common/error.h"
#include "common/names.h"
#include "workspaced/core/users.h"
#include "workspaced/random.h"

#define ID_LENGTH 12
#define MAX_TOKENS 1000
#define MAX_COMMENT 200

#define SELECT_TOKENS                                                                              \
    "SELECT tokens.id, user, workspaces.name, comment, tokens.created, expires_ms FROM tokens"     \
    " LEFT JOIN workspaces ON workspace = workspaces.id"

/* A secret cannot be guessed, so its hash needs no salt and need not be slow. */
char *
ws_token_hash(const char *secret)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, secret, -1);
}

static gint64
now_ms(void)
{
    return g_get_real_time() / 1000;
}

static gboolean
make_room(WsCatalog *catalog, const char *user, GError **error)
{
    g_autoptr(GPtrArray) kept =
        ws_catalog_run(catalog, "DELETE FROM tokens WHERE user = ? AND expires_ms BETWEEN 1 AND ?",
                       WS_VALUES(WS_TEXT(user), WS_INT(now_ms())), error)
            ? ws_token_list(catalog, user, error)
            : NULL;
    return kept != NULL &&
           (kept->len < MAX_TOKENS ||
            ws_fail(error, WS_ERROR_EXHAUSTED, "%s has %d tokens; revoke one", user, MAX_TOKENS));
}

char *
ws_token_create(WsCatalog *catalog, WsToken *token, GError **error)
{
    if (token->comment != NULL && strlen(token->comment) > MAX_COMMENT)
        return ws_fail_null(error, WS_ERROR_INVALID, "a comment has up to %d bytes", MAX_COMMENT);
    g_autofree char *secret = ws_random_text(WS_TOKEN_PREFIX);
    g_autofree char *hash = ws_token_hash(secret);
    token->id = g_strndup(hash, ID_LENGTH);
    token->created = now_ms() / 1000;

    g_autoptr(WsCatalogChange) transaction = ws_catalog_begin(catalog, error);
    g_autoptr(WsUser) user =
        transaction == NULL ? NULL : ws_user_find_enabled(catalog, token->user, error);
    /* A workspace that has gone gives an id that breaks the foreign key, never a token for all. */
    return user != NULL && make_room(catalog, token->user, error) &&
                   ws_catalog_run(
                       catalog,
                       "INSERT INTO tokens VALUES (?1, ?2, ?3,"
                       " coalesce((SELECT id FROM workspaces WHERE name = ?4), '/' || ?4),"
                       " ?5, ?6, ?7)",
                       WS_VALUES(WS_TEXT(token->id), WS_TEXT(hash), WS_TEXT(token->user),
                                 WS_TEXT(token->workspace), WS_TEXT(token->comment),
                                 WS_INT(token->created), WS_INT(token->expires_ms)),
                       error) &&
                   ws_catalog_commit(transaction, error)
               ? g_steal_pointer(&secret)
               : NULL;
}

static void
token_free(gpointer data)
{
    WsToken *token = data;
    g_free(token->id);
    g_free(token->user);
    g_free(token->workspace);
    g_free(token->comment);
    g_free(token);
}

static gpointer
read_token(sqlite3_stmt *row, GError **error)
{
    WsToken token = {ws_row_text(row, 0),          ws_row_text(row, 1),
                     ws_row_text(row, 2),          ws_row_text(row, 3),
                     sqlite3_column_int64(row, 4), sqlite3_column_int64(row, 5)};
    return g_memdup2(&token, sizeof token);
}

GPtrArray *
ws_token_list(WsCatalog *catalog, const char *user, GError **error)
{
    return ws_catalog_select(catalog,
                             SELECT_TOKENS " WHERE user = coalesce(?, user) ORDER BY tokens.rowid",
                             WS_VALUES(WS_TEXT(user)), read_token, token_free, error);
}

gboolean
ws_token_revoke(WsCatalog *catalog, const char *user, const char *id, GError **error)
{
    g_autoptr(GPtrArray) removed = ws_catalog_select_texts(
        catalog, "DELETE FROM tokens WHERE id = ? AND user = coalesce(?, user) RETURNING id",
        WS_VALUES(WS_TEXT(id), WS_TEXT(user)), error);
    /* The id is not quoted: by mistake it may be the token itself. */
    return removed != NULL &&
           (removed->len > 0 || ws_fail(error, WS_ERROR_NOT_FOUND,
                                        "no token has that id; `workspace token list` shows all"));
}

gboolean
ws_token_identify_hash(WsCatalog *catalog, const char *hash, WsCaller *out_caller, GError **error)
{
    g_autoptr(GPtrArray) found =
        ws_catalog_select(catalog, SELECT_TOKENS " WHERE hash = ?", WS_VALUES(WS_TEXT(hash)),
                          read_token, token_free, error);
    if (found == NULL)
        return FALSE;
    WsToken *token = found->len > 0 ? found->pdata[0] : NULL;
    if (token == NULL || (token->expires_ms != 0 && token->expires_ms <= now_ms()))
        return ws_fail(error, WS_ERROR_UNAUTHORIZED,
                       "the token %s; get another, and run `workspace login`",
                       token == NULL ? "is not known, or has been revoked" : "has expired");
    g_autoptr(WsUser) user = ws_user_find_enabled(catalog, token->user, error);
    if (user == NULL)
        return FALSE;
    *out_caller = ws_caller_of(user);
    out_caller->only = g_steal_pointer(&token->workspace);
    out_caller->expires_ms = token->expires_ms;
    return TRUE;
}

gboolean
ws_token_identify(WsCatalog *catalog, const char *secret, WsCaller *out_caller, GError **error)
{
    g_autofree char *hash = ws_token_hash(secret);
    return ws_token_identify_hash(catalog, hash, out_caller, error);
}
