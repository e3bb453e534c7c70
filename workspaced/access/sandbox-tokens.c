#include "workspaced/access/sandbox-tokens.h"

#include <openssl/crypto.h>
#include <string.h>

#include "common/error.h"
#include "common/files.h"
#include "common/places.h"
#include "workspaced/access/tokens.h"
#include "workspaced/random.h"

#define KEY_FILE "e2b.key"
#define PREFIX "wsa"
#define MIN_KEY_LENGTH 64

static char *key; /* atomic; is set once */

void
ws_sandbox_tokens_load_key(void)
{
    g_autofree char *path = ws_home_path(KEY_FILE);
    g_autofree char *text = NULL;
    if (g_file_get_contents(path, &text, NULL, NULL) && strlen(text) >= MIN_KEY_LENGTH)
        g_atomic_pointer_set(&key, g_steal_pointer(&text));
}

static gboolean
ensure_key(GError **error)
{
    static GMutex making;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&making);
    if (g_atomic_pointer_get(&key) != NULL)
        return TRUE;
    g_autofree char *path = ws_home_path(KEY_FILE);
    g_autofree char *text = ws_random_text("");
    if (!ws_publish_file(path, text, error))
        return FALSE;
    g_atomic_pointer_set(&key, g_steal_pointer(&text));
    return TRUE;
}

/* NULL if there is no key. */
static char *
sign(const char *workspace_id, const char *hash)
{
    const char *secret = g_atomic_pointer_get(&key);
    if (secret == NULL)
        return NULL;
    g_autofree char *words = g_strjoin("_", PREFIX, workspace_id, hash, NULL);
    g_autofree char *signature = g_compute_hmac_for_string(
        G_CHECKSUM_SHA256, (const guchar *)secret, strlen(secret), words, -1);
    return g_strjoin("_", words, signature, NULL);
}

char *
ws_sandbox_token_new(const char *secret, const char *workspace_id, GError **error)
{
    g_autofree char *hash = ws_token_hash(secret);
    return ensure_key(error) ? sign(workspace_id, hash) : NULL;
}

gboolean
ws_sandbox_token_identify(WsCatalog *catalog, const char *token, WsCaller *out_caller,
                          GError **error)
{
    g_auto(GStrv) parts = g_strsplit(token, "_", 4);
    g_autofree char *genuine = g_strv_length(parts) == 4 ? sign(parts[1], parts[2]) : NULL;
    if (genuine == NULL || strlen(genuine) != strlen(token) ||
        CRYPTO_memcmp(genuine, token, strlen(token)) != 0)
        return ws_fail(error, WS_ERROR_UNAUTHORIZED,
                       "the sandbox's access token is missing or wrong; connect to it again");
    g_auto(WsCaller) caller = {0};
    g_autoptr(GPtrArray) names =
        ws_token_identify_hash(catalog, parts[2], &caller, error)
            ? ws_catalog_select_texts(catalog, "SELECT name FROM workspaces WHERE id = ?",
                                      WS_VALUES(WS_TEXT(parts[1])), error)
            : NULL;
    if (names == NULL)
        return FALSE;
    if (names->len == 0)
        return ws_fail(error, WS_ERROR_NOT_FOUND, "the workspace has been deleted");
    g_free(caller.only);
    caller.only = g_strdup(names->pdata[0]);
    *out_caller = caller;
    caller = (WsCaller){0};
    return TRUE;
}
