/* What an E2B SDK shows for the commands and files of one sandbox. Programs store these, so one
 * opens nothing else. It is signed rather than kept, and ends with the token that it stems from.
 *
 * The key is in no backup: an SDK gets another token whenever it connects. */
#pragma once
#include "workspaced/access/rights.h"

/* When the daemon starts. */
void ws_sandbox_tokens_load_key(void);

/* For a worker. @secret is that of the caller's own token. */
char *ws_sandbox_token_new(const char *secret, const char *workspace_id, GError **error);

/* As ws_token_identify(), for a caller that is bound to that workspace. If that has been deleted,
 * it fails with WS_ERROR_NOT_FOUND. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_sandbox_token_identify(WsCatalog *catalog, const char *token, WsCaller *out_caller,
                                   GError **error);
