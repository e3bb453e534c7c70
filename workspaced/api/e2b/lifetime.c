/* A sandbox, from its making to its end. */
#include "common/error.h"
#include "workspaced/api/e2b/describe.h"
#include "workspaced/api/e2b/handlers.h"
#include "workspaced/api/reply.h"
#include "workspaced/core/operations.h"

gboolean
ws_e2b_info(WsE2bCall *call, GError **error)
{
    call->result = ws_e2b_describe_open_sandbox(call, call->record, call->sandbox, error);
    return call->result != NULL;
}

/* One that has only been suspended, as for being idle, goes on at the next call as if it had not.
 */
gboolean
ws_e2b_health(WsE2bCall *call, GError **error)
{
    return call->record->state != WS_STATE_STOPPED ||
           ws_fail(error, WS_ERROR_UNAVAILABLE, "%s is stopped", call->id);
}

/* Only its owner says how long it lives. */
gboolean
ws_e2b_connect(WsE2bCall *call, GError **error)
{
    g_autofree char *owned =
        ws_rights_resolve(call->task.core->catalog, call->caller, WS_RIGHT_OWN, call->id, NULL);
    guint timeout_s = ws_e2b_read_timeout(&call->body);
    gboolean keeps_memory = ws_json_read_bool(&call->body, "memory", TRUE);
    return ws_json_reader_finish(&call->body, error) &&
           (owned != NULL
                ? ws_sandbox_resume(&call->task, call->name, keeps_memory, timeout_s, error)
                : ws_start(&call->task, call->name, error)) &&
           ws_e2b_call_load(call, error) && ws_e2b_info(call, error);
}

/* Programs kill what they have connected to as a matter of course, and that may be weeks of work.
 */
static gboolean
check_disposable(const WsE2bCall *call, GError **error)
{
    return call->sandbox != NULL ||
           ws_fail(error, WS_ERROR_DENIED,
                   "%s was not made as a sandbox, so the SDK cannot end it; use `workspace delete`",
                   call->id);
}

gboolean
ws_e2b_set_timeout(WsE2bCall *call, GError **error)
{
    ws_json_require(&call->body, "timeout");
    guint timeout_s = ws_e2b_read_timeout(&call->body);
    return ws_json_reader_finish(&call->body, error) && check_disposable(call, error) &&
           ws_sandbox_set_timeout(&call->task, call->name, timeout_s, error);
}

gboolean
ws_e2b_kill(WsE2bCall *call, GError **error)
{
    return check_disposable(call, error) && ws_delete(&call->task, call->name, error);
}

/* The SDKs take any conflict to mean that it was paused before. */
gboolean
ws_e2b_pause(WsE2bCall *call, GError **error)
{
    gboolean keeps_memory = ws_json_read_bool(&call->body, "memory", TRUE);
    g_autoptr(WsTurn) turn = ws_e2b_finish_reading(&call->body, error)
                                 ? ws_turn_begin(&call->task, call->name, WS_PLACE_FIRM, error)
                                 : NULL;
    gboolean was_running = turn != NULL && turn->workspace->machine != NULL;
    if (turn != NULL && ws_sandbox_pause(turn, keeps_memory, error))
        return was_running || ws_fail(error, WS_ERROR_CONFLICT, "%s is paused already", call->id);
    if (ws_e2b_status_of(*error) == SOUP_STATUS_CONFLICT)
        call->status = SOUP_STATUS_INTERNAL_SERVER_ERROR;
    return FALSE;
}
