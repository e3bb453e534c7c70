#include "client/mcp/server.h"

#include <errno.h>
#include <glib-unix.h>
#include <stdio.h>

#include "client/mcp/lines.h"
#include "client/mcp/rpc.h"
#include "client/mcp/tools.h"
#include "common/fd.h"

#define MAX_CALLS 32
#define PROGRESS_MS 200
#define HEARTBEAT_MS 2000
#define FAREWELL_S 10

/* The newest comes first. All that a later one adds is members that earlier clients ignore. */
static const char *const versions[] = {"2025-11-25", "2025-06-18", "2025-03-26",
                                       "2024-11-05", "2024-10-07", NULL};

typedef struct {
    WsMcpSession *session;
    int out_fd;
    WsRpc rpc;
    WsLines lines;
    GPtrArray *tasks;
    gboolean is_ending;
} Server;

/* A call that is under way. Its thread touches only @tool, @call and @result. */
typedef struct {
    Server *server;
    WsRpcReply *reply;
    const WsTool *tool;
    WsMcpCall *call;
    GThread *thread;
    json_object *result;
    gboolean is_withdrawn; /* the client has cancelled it, and wants no answer */

    json_object *progress_token; /* or NULL, and then there is no timer */
    guint progress_timer;
    gint64 progress_count;
    char *step;
    gint64 started_us;
    gint64 heartbeat_us; /* when the next is due */
} Task;

static void
send_line(const char *line, gpointer data)
{
    Server *server = data;
    if (!ws_fd_write_all(server->out_fd, line, strlen(line)))
        server->is_ending = TRUE;
}

static gboolean
on_progress_due(gpointer data)
{
    Task *task = data;
    gint64 now = g_get_monotonic_time();
    char *news = ws_mcp_call_take_news(task->call);
    if (news == NULL && now < task->heartbeat_us)
        return G_SOURCE_CONTINUE;
    if (news != NULL) {
        g_free(task->step);
        task->step = news;
    }
    task->heartbeat_us = ws_deadline_in(HEARTBEAT_MS);
    g_autofree char *message =
        g_strdup_printf("%s (%d s)", task->step, (int)((now - task->started_us) / G_USEC_PER_SEC));
    json_object *params = json_object_new_object();
    json_object_object_add(params, "progressToken", json_object_get(task->progress_token));
    ws_json_set_int(params, "progress", ++task->progress_count);
    json_object_object_add(params, "message", json_object_new_string(message));
    ws_rpc_notify(&task->server->rpc, "notifications/progress", params);
    return G_SOURCE_CONTINUE;
}

static void
start_progress(Task *task, json_object *token)
{
    if (!json_object_is_type(token, json_type_int) && !json_object_is_type(token, json_type_string))
        return;
    task->call->wants_progress = TRUE;
    task->progress_token = json_object_get(token);
    task->progress_timer = g_timeout_add(PROGRESS_MS, on_progress_due, task);
    task->step = g_strdup(task->tool->title);
    task->started_us = g_get_monotonic_time();
}

static gboolean
on_task_done(gpointer data)
{
    Task *task = data;
    g_thread_join(task->thread);
    g_ptr_array_remove_fast(task->server->tasks, task);
    g_clear_handle_id(&task->progress_timer, g_source_remove);
    if (task->is_withdrawn)
        ws_rpc_drop(task->reply);
    else
        ws_rpc_answer(task->reply, g_steal_pointer(&task->result));
    json_object_put(task->result);
    json_object_put(task->progress_token);
    ws_mcp_call_free(task->call);
    g_free(task->step);
    g_free(task);
    return G_SOURCE_REMOVE;
}

static gpointer
run_task(gpointer data)
{
    Task *task = data;
    /* Else libsoup would leave sources in the main loop's context. */
    g_autoptr(GMainContext) context = g_main_context_new();
    g_main_context_push_thread_default(context);
    task->result = ws_tool_run(task->tool, task->call);
    while (g_main_context_iteration(context, FALSE))
        continue;
    g_main_context_pop_thread_default(context);
    g_idle_add_full(G_PRIORITY_DEFAULT, on_task_done, task, NULL);
    return NULL;
}

static Task *
find_task(const Server *server, json_object *id)
{
    for (guint i = 0; i < server->tasks->len; i++) {
        Task *task = server->tasks->pdata[i];
        if (!task->is_withdrawn && json_object_equal(ws_rpc_id(task->reply), id))
            return task;
    }
    return NULL;
}

/* json-c's counts of references are not atomic, so a thread gets a copy. */
static void
start_task(Server *server, const WsTool *tool, json_object *params, WsRpcReply *reply)
{
    json_object *given = json_object_object_get(params, "arguments");
    json_object *arguments = NULL;
    if (given != NULL)
        json_object_deep_copy(given, &arguments, NULL);
    Task *task = g_new(Task, 1);
    *task = (Task){server, reply, tool, .call = ws_mcp_call_new(server->session, arguments)};
    start_progress(
        task, json_object_object_get(json_object_object_get(params, "_meta"), "progressToken"));
    g_ptr_array_add(server->tasks, task);
    task->thread = g_thread_new("tool", run_task, task);
}

static void
call_tool(Server *server, json_object *params, WsRpcReply *reply)
{
    const char *name = ws_member_text(params, "name");
    const WsTool *tool = ws_tools_find(server->session, name);
    if (tool == NULL)
        ws_rpc_refuse(reply, WS_RPC_BAD_PARAMS, "there is no tool \"%.100s\"; see tools/list",
                      name);
    else if (find_task(server, ws_rpc_id(reply)) != NULL)
        ws_rpc_refuse(reply, WS_RPC_BAD_REQUEST, "a call with this id is still under way");
    else if (server->tasks->len >= MAX_CALLS)
        ws_rpc_answer(reply, ws_tool_result_new("Error: too many calls are under way; wait for "
                                                "one of them, and try again",
                                                TRUE));
    else
        start_task(server, tool, params, reply);
}

static void
withdraw(const Server *server, json_object *id)
{
    Task *task = find_task(server, id);
    if (task == NULL)
        return;
    task->is_withdrawn = TRUE;
    g_clear_handle_id(&task->progress_timer, g_source_remove);
    g_cancellable_cancel(task->call->cancellable);
}

static json_object *
greet(const Server *server, json_object *params)
{
    const char *asked = ws_member_text(params, "protocolVersion");
    g_autofree char *instructions = ws_tools_instructions(server->session);
    json_object *identity = ws_json_wrap("name", json_object_new_string("workspaced"));
    ws_json_set_string(identity, "version", WS_VERSION);
    json_object *result = ws_json_wrap("serverInfo", identity);
    ws_json_set_string(result, "protocolVersion",
                       g_strv_contains(versions, asked) ? asked : versions[0]);
    json_object_object_add(result, "capabilities", ws_json_wrap("tools", json_object_new_object()));
    ws_json_set_string(result, "instructions", instructions);
    return result;
}

static void
receive(const char *method, json_object *params, WsRpcReply *reply, gpointer data)
{
    Server *server = data;
    if (reply == NULL) {
        if (g_str_equal(method, "notifications/cancelled"))
            withdraw(server, json_object_object_get(params, "requestId"));
    } else if (g_str_equal(method, "initialize")) {
        ws_rpc_answer(reply, greet(server, params));
    } else if (g_str_equal(method, "ping")) {
        ws_rpc_answer(reply, json_object_new_object());
    } else if (g_str_equal(method, "tools/list")) {
        ws_rpc_answer(reply, ws_json_wrap("tools", ws_tools_describe(server->session)));
    } else if (g_str_equal(method, "tools/call")) {
        call_tool(server, params, reply);
    } else {
        ws_rpc_refuse(reply, WS_RPC_NO_METHOD, "there is no method \"%.100s\"", method);
    }
}

static gboolean
on_input(int fd, GIOCondition condition, gpointer data)
{
    Server *server = data;
    char bytes[64 * 1024];
    gssize count = read(fd, bytes, sizeof bytes);
    if (count > 0)
        ws_lines_feed(&server->lines, bytes, count);
    else if (count == 0 || (errno != EINTR && errno != EAGAIN))
        server->is_ending = TRUE;
    return G_SOURCE_CONTINUE;
}

static gboolean
on_signal(gpointer data)
{
    ((Server *)data)->is_ending = TRUE;
    return G_SOURCE_CONTINUE;
}

static gboolean
on_farewell_over(gpointer unused)
{
    fputs("workspace: a call did not end when it was cancelled\n", stderr);
    _exit(WS_EXIT_FAILED);
}

static void
end_tasks(const Server *server)
{
    for (guint i = 0; i < server->tasks->len; i++)
        g_cancellable_cancel(((Task *)server->tasks->pdata[i])->call->cancellable);
    guint timer = g_timeout_add_seconds(FAREWELL_S, on_farewell_over, NULL);
    while (server->tasks->len > 0)
        g_main_context_iteration(NULL, TRUE);
    g_source_remove(timer);
}

void
ws_mcp_serve(WsMcpSession *session, int in_fd, int out_fd)
{
    g_autoptr(GPtrArray) tasks = g_ptr_array_new();
    Server server = {session,
                     out_fd,
                     {receive, send_line, &server},
                     {WS_RPC_MAX_LINE_MIB << 20, ws_rpc_take_line, .data = &server.rpc},
                     .tasks = tasks};
    guint signals[] = {g_unix_signal_add(SIGTERM, on_signal, &server),
                       g_unix_signal_add(SIGINT, on_signal, &server),
                       g_unix_signal_add(SIGHUP, on_signal, &server)};
    guint input = g_unix_fd_add(in_fd, G_IO_IN | G_IO_HUP | G_IO_ERR, on_input, &server);
    while (!server.is_ending)
        g_main_context_iteration(NULL, TRUE);
    g_source_remove(input);
    ws_lines_end(&server.lines);
    end_tasks(&server);
    for (gsize i = 0; i < G_N_ELEMENTS(signals); i++)
        g_source_remove(signals[i]);
}
