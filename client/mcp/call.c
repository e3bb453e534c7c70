#include "client/mcp/call.h"

#include "common/job.h"
#include "common/text.h"

#define MAX_ANSWER (16 * 1024 * 1024)
#define MAX_WARNINGS_SIZE (16 * 1024)
#define MAX_OUTPUT_TAIL 2048

static void
announce(WsMcpCall *call, const WsProgressEvent *event)
{
    g_autofree char *start = g_strndup(event->text, 200);
    g_autofree char *step = ws_text_escape_block(start, -1);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&call->lock);
    g_free(call->news);
    call->news = event->total == 0
                     ? g_steal_pointer(&step)
                     : g_strdup_printf("%s: %.0f%%", step,
                                       100 * MIN((double)event->done / (double)event->total, 1));
}

static void
report(const WsProgressEvent *event, gpointer data)
{
    WsMcpCall *call = data;
    if (event->kind == WS_PROGRESS_STEP)
        announce(call, event);
    else if (event->kind == WS_PROGRESS_OUTPUT)
        ws_text_append_tail(call->output, event->text, strlen(event->text), MAX_OUTPUT_TAIL);
    else if (call->warnings->len < MAX_WARNINGS_SIZE)
        g_string_append_printf(call->warnings, "Warning: %.2000s\n", event->text);
}

WsMcpCall *
ws_mcp_call_new(WsMcpSession *session, json_object *arguments)
{
    WsMcpCall *call = g_new(WsMcpCall, 1);
    *call = (WsMcpCall){.session = session,
                        .arguments = arguments,
                        .cancellable = g_cancellable_new(),
                        .cli = {.meter = ws_meter_new_relay(&(WsProgress){report, call}),
                                .server = ws_server_copy(session->server)},
                        .out = g_string_new(NULL),
                        .warnings = g_string_new(NULL),
                        .output = g_string_new(NULL)};
    g_mutex_init(&call->lock);
    return call;
}

void
ws_mcp_call_free(WsMcpCall *call)
{
    json_object_put(call->arguments);
    g_object_unref(call->cancellable);
    ws_meter_free(call->cli.meter);
    ws_server_free(call->cli.server);
    g_string_free(call->out, TRUE);
    g_string_free(call->warnings, TRUE);
    g_string_free(call->output, TRUE);
    g_mutex_clear(&call->lock);
    g_free(call->news);
    g_free(call);
}

char *
ws_mcp_call_take_news(WsMcpCall *call)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&call->lock);
    return g_steal_pointer(&call->news);
}

const char *
ws_mcp_text(const WsMcpCall *call, const char *name)
{
    return json_object_get_string(json_object_object_get(call->arguments, name));
}

gint64
ws_mcp_number(const WsMcpCall *call, const char *name, gint64 fallback)
{
    json_object *number = json_object_object_get(call->arguments, name);
    return number != NULL ? json_object_get_int64(number) : fallback;
}

gboolean
ws_mcp_flag(const WsMcpCall *call, const char *name)
{
    return ws_member_flag(call->arguments, name);
}

gsize
ws_mcp_room(const WsMcpCall *call)
{
    return call->session->page_size - WS_PAGE_NOTES_SIZE;
}

gboolean
ws_mcp_connect(WsMcpCall *call, GError **error)
{
    WsClient *client = ws_cli_connect(&call->cli, error);
    if (client == NULL)
        return FALSE;
    ws_client_set_cancellable(client, call->cancellable);
    ws_client_set_max_answer(client, MAX_ANSWER);
    return TRUE;
}

void
ws_mcp_disconnect(WsMcpCall *call)
{
    g_clear_pointer(&call->cli.client, ws_client_free);
}

json_object *
ws_mcp_ask(WsMcpCall *call, const char *method, const char *suffix, json_object *body,
           GError **error)
{
    return ws_cli_call_on(&call->cli, method, call->workspace, suffix, body, error);
}

/* Gives its status. */
static json_object *
check_set_up(WsMcpCall *call, GError **error)
{
    g_autoptr(json_object) status = ws_mcp_ask(call, "GET", "", NULL, error);
    if (status == NULL || ws_member_flag(status, "set_up"))
        return g_steal_pointer(&status);
    return ws_fail_null(error, WS_ERROR_CONFLICT,
                        "the set-up of %s is not complete, and until then it can only be read. The "
                        "job \"" WS_JOB_SETUP
                        "\" shows how that goes, and can be waited for. After "
                        "a rollback to before it, roll back to \"created\" or later. If it failed, "
                        "the user can retry it with `workspace up`",
                        call->workspace);
}

/* A start may take any time, and a rollback must be able to end it, so that holds no lock. */
WsLock *
ws_mcp_enter(WsMcpCall *call, GError **error)
{
    g_autoptr(json_object) before = check_set_up(call, error);
    if (before == NULL)
        return NULL;
    g_autoptr(json_object) running = g_str_equal(ws_member_text(before, "state"), "running")
                                         ? json_object_get(before)
                                         : ws_mcp_ask(call, "POST", "/start", NULL, error);
    if (running == NULL)
        return NULL;
    g_autoptr(WsLock) lock =
        ws_lock_take(call->workspace, WS_LOCK_CHANGE, call->cancellable, error);
    g_autoptr(json_object) after = lock != NULL ? check_set_up(call, error) : NULL;
    return after != NULL ? g_steal_pointer(&lock) : NULL;
}

const char *
ws_member_text(json_object *object, const char *key)
{
    json_object *member = json_object_object_get(object, key);
    return member != NULL ? json_object_get_string(member) : "";
}

gint64
ws_member_number(json_object *object, const char *key)
{
    return json_object_get_int64(json_object_object_get(object, key));
}

gboolean
ws_member_flag(json_object *object, const char *key)
{
    return json_object_get_boolean(json_object_object_get(object, key));
}
