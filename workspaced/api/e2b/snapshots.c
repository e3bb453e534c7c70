/* A snapshot outlives its sandbox, and so is a workspace too: a fork that has never been started.
 */
#include "common/error.h"
#include "workspaced/api/e2b/birth.h"
#include "workspaced/api/e2b/handlers.h"
#include "workspaced/core/operations.h"

static gboolean
check_alias(const char *alias, GError **error)
{
    return alias == NULL ||
           g_regex_match_simple("\\A[A-Za-z0-9._-]{1,128}\\z", alias, G_REGEX_RAW, 0) ||
           ws_fail(error, WS_ERROR_INVALID,
                   "the name of a snapshot has up to 128 letters, digits and ._-");
}

gboolean
ws_e2b_snapshot(WsE2bCall *call, GError **error)
{
    g_autofree char *alias = ws_json_read_string(&call->body, "name");
    WsSandbox snapshot = {.template = call->id, .is_snapshot = TRUE, .alias = alias};
    WsBirth birth = {.origin = call->record,
                     .has_ram = ws_json_read_bool(&call->body, "memory", TRUE) &&
                                call->record->state != WS_STATE_STOPPED,
                     .sandbox = &snapshot};
    return ws_e2b_finish_reading(&call->body, error) && check_alias(alias, error) &&
           (call->result = ws_e2b_give_birth(call, &birth, error)) != NULL;
}

gboolean
ws_e2b_delete_snapshot(WsE2bCall *call, GError **error)
{
    g_autoptr(WsRecord) record = ws_e2b_find_template(call, call->id, error);
    g_autoptr(WsSandbox) snapshot = NULL;
    if (record == NULL || !ws_sandbox_load(call->task.core->catalog, record->id, &snapshot, error))
        return FALSE;
    if (snapshot == NULL || !snapshot->is_snapshot)
        return ws_fail(error, WS_ERROR_UNSUPPORTED,
                       "deleting a template that is no snapshot is not supported; use `workspace "
                       "delete`");
    return ws_delete(&call->task, record->name, error);
}
