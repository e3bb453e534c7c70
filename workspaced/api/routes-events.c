#include <string.h>

#include "common/fd.h"
#include "common/session-wire.h"
#include "common/units.h"
#include "workspaced/api/describe.h"
#include "workspaced/api/paging.h"
#include "workspaced/api/routes.h"
#include "workspaced/core/events.h"

#define POLL_MS 100
#define MAX_WAIT_MS (60 * 1000)
#define MAX_LOGIN_TEXT 200
#define SOURCE_TYPE "text/event-stream"

/* The keys of an event's subject and detail. */
static const char *const keys[WS_EVENT_TYPE_COUNT][2] = {
    [WS_EVENT_TYPE_COMMAND] = {"command", "via"},  [WS_EVENT_TYPE_SSH] = {NULL, "peer"},
    [WS_EVENT_TYPE_EGRESS] = {"target", "reason"}, [WS_EVENT_TYPE_SECRET] = {"secrets", "target"},
    [WS_EVENT_TYPE_CHECKPOINT] = {NULL, "cause"},  [WS_EVENT_TYPE_STATE] = {"state", NULL},
    [WS_EVENT_TYPE_JOB] = {"job", "state"},
};

/* The subject is the key's fingerprint, and then the user, if that is known. */
static char *
summarise_login(const char *subject, const char *peer)
{
    int length = (int)strcspn(subject, " ");
    return g_strdup_printf("login%s%s from %s with the key %.*s",
                           subject[length] != '\0' ? " of" : "", subject + length, peer, length,
                           subject);
}

static char *
summarise(const WsTimelineEvent *event)
{
    const char *subject = event->subject;
    const char *detail = event->detail != NULL ? event->detail : "";
    switch (event->type) {
    case WS_EVENT_TYPE_COMMAND:
        return event->status > 0
                   ? g_strdup_printf("%s: %s (exit status %d)", detail, subject, event->status)
                   : g_strdup_printf("%s: %s", detail, subject);
    case WS_EVENT_TYPE_SSH:
        return summarise_login(subject, detail);
    case WS_EVENT_TYPE_EGRESS:
        return g_strdup_printf(event->is_denied ? "denied %s: %s" : "allowed %s by the rule %s",
                               subject, detail);
    case WS_EVENT_TYPE_SECRET:
        return g_strdup_printf("%s sent to %s", subject, detail);
    case WS_EVENT_TYPE_CHECKPOINT:
        return g_strdup_printf("checkpoint %" G_GINT64_FORMAT ": %s", event->checkpoint,
                               *subject != '\0' ? subject : detail);
    case WS_EVENT_TYPE_JOB:
        return event->status >= 0
                   ? g_strdup_printf("job %s ended with exit status %d", subject, event->status)
                   : g_strdup_printf("job %s ended with its VM", subject);
    default:
        return g_strdup(subject);
    }
}

static void
describe_login(json_object *object, GStrv words)
{
    ws_json_set_string(object, "key", words[0]);
    ws_json_set_string(object, "user", words[0] != NULL ? words[1] : NULL);
}

static json_object *
describe_event(const WsRequest *request, gconstpointer item)
{
    const WsTimelineEvent *event = item;
    json_object *object = json_object_new_object();
    g_autofree char *message = summarise(event);
    const char *const *key = keys[event->type];
    ws_json_set_int(object, "id", event->id);
    ws_json_set_time(object, "time", event->time_us / G_USEC_PER_SEC);
    ws_json_set_string(object, "type", ws_event_type_name(event->type));
    ws_json_set_string(object, "message", message);
    g_auto(GStrv) words = g_strsplit(event->subject, " ", -1);
    if (event->type == WS_EVENT_TYPE_SECRET)
        ws_json_set_strv(object, key[0], (const char *const *)words);
    else if (event->type == WS_EVENT_TYPE_SSH)
        describe_login(object, words);
    else if (key[0] != NULL)
        ws_json_set_string(object, key[0], event->subject);
    if (key[1] != NULL)
        ws_json_set_string(object, key[1], event->detail);
    if (event->checkpoint != 0)
        ws_json_set_int(object, "checkpoint", event->checkpoint);
    if (event->type == WS_EVENT_TYPE_EGRESS)
        ws_json_set_bool(object, "allowed", !event->is_denied);
    if (event->status >= 0)
        ws_json_set_int(object, "status", event->status);
    if (event->duration_ms >= 0)
        ws_json_set_int(object, "duration_ms", event->duration_ms);
    return object;
}

static gboolean
read_types(const WsRequest *request, guint *out_types, GError **error)
{
    g_auto(GStrv) lists = ws_request_parameters(request, "type");
    g_autofree char *joined = g_strjoinv(",", lists);
    g_auto(GStrv) names = g_strsplit(joined, ",", -1);
    *out_types = *names == NULL ? G_MAXUINT : 0;
    for (GStrv name = names; *name != NULL; name++) {
        WsEventType type = ws_event_type_from_name(g_str_equal(*name, "exec") ? "command" : *name);
        if (type == WS_EVENT_TYPE_COUNT)
            return ws_fail(error, WS_ERROR_INVALID,
                           "\"%s\" is not a type of event: command, ssh, egress, secret, "
                           "checkpoint, history, state or job",
                           *name);
        *out_types |= 1U << type;
    }
    return TRUE;
}

/* A bare number is a checkpoint, as it is everywhere. */
static gboolean
read_since(const WsRequest *request, const WsView *view, gint64 *out_us, GError **error)
{
    g_autofree char *since = ws_request_parameter(request, "since");
    if (since == NULL)
        return TRUE;
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autoptr(GDateTime) time =
        since[strspn(since, G_CSET_DIGITS)] == '\0' ? NULL : ws_time_parse(since, now);
    const WsCheckpoint *checkpoint = time != NULL ? NULL : ws_view_resolve(view, since, NULL);
    if (time == NULL && checkpoint == NULL)
        return ws_fail(error, WS_ERROR_INVALID,
                       "\"%s\" is neither a time (02:00, 3h) nor a checkpoint", since);
    *out_us = checkpoint != NULL
                  ? checkpoint->time_us
                  : g_date_time_to_unix(time) * G_USEC_PER_SEC + g_date_time_get_microsecond(time);
    return TRUE;
}

/* Events also come from triggers in the database, so it is asked again and again. */
static GPtrArray *
await_events(WsWorkspace *workspace, const WsEventFilter *filter, gint64 deadline_us,
             GCancellable *cancellable, GError **error)
{
    for (;;) {
        g_autoptr(GPtrArray) events = ws_events_read(workspace, filter, error);
        if (events == NULL || events->len > 0 || g_get_monotonic_time() >= deadline_us)
            return g_steal_pointer(&events);
        g_autoptr(WsRecord) record = ws_record_load(workspace->core->catalog, workspace->id, error);
        if (record == NULL || !ws_pause(POLL_MS, cancellable, error))
            return NULL;
    }
}

static char *
key_of_event(gconstpointer item)
{
    return g_strdup_printf(WS_KEY_NUMBER, ((const WsTimelineEvent *)item)->id);
}

/* Gives no view, which would keep prune from freeing anything. */
static WsWorkspace *
read_filter(WsRequest *request, WsEventFilter *out_filter, GError **error)
{
    guint64 after = 0;
    g_autoptr(WsView) view = ws_request_open_view(request, error);
    g_autofree char *text = ws_request_parameter(request, "after");
    gboolean is_from_start = text == NULL || *text == '\0' || *text == '-';
    if (view == NULL ||
        !(is_from_start || ws_request_number(request, "after", 0, G_MAXINT64, &after, error)) ||
        !read_types(request, &out_filter->types, error) ||
        !read_since(request, view, &out_filter->since_us, error))
        return NULL;
    out_filter->after_id = (gint64)after;
    return ws_workspace_ref(view->workspace);
}

json_object *
ws_route_events(WsRequest *request, GError **error)
{
    WsEventFilter filter = {0};
    g_autoptr(WsWorkspace) workspace = read_filter(request, &filter, error);
    if (workspace == NULL)
        return NULL;
    gint64 deadline_us = ws_request_flag(request, "wait") ? ws_deadline_in(MAX_WAIT_MS) : 0;
    g_autoptr(GPtrArray) events =
        await_events(workspace, &filter, deadline_us, request->task.cancellable, error);
    return ws_page_describe(request, events, key_of_event, describe_event, error);
}

/* @event is NULL for a sign of life. */
typedef gboolean (*Sender)(WsRequest *request, const WsTimelineEvent *event, GError **error);

static gboolean
send_as_line(WsRequest *request, const WsTimelineEvent *event, GError **error)
{
    json_object *line = json_object_new_object();
    if (event != NULL)
        json_object_object_add(line, "event", describe_event(request, event));
    else
        ws_json_set_bool(line, "alive", TRUE);
    return ws_request_send_line(request, line, error);
}

/* One Server-Sent Event. Takes @data. */
static void
write_to_source(WsReply *reply, const char *field, const char *value, json_object *data)
{
    g_autoptr(json_object) owned = data;
    g_autofree char *json = ws_json_format(owned, FALSE);
    g_autofree char *text = g_strdup_printf("%s: %s\ndata: %s\n\n", field, value, json);
    ws_reply_write(reply, text, strlen(text));
}

static gboolean
send_to_source(WsRequest *request, const WsTimelineEvent *event, GError **error)
{
    static const char alive[] = ": alive\n\n";
    if (event != NULL) {
        g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, event->id);
        write_to_source(request->reply, "id", id, describe_event(request, event));
    } else {
        ws_reply_write(request->reply, alive, strlen(alive));
    }
    return ws_reply_await_room(request->reply, error);
}

/* Ends only with a failure, such as a hang-up or the workspace's deletion. */
static void
follow(WsRequest *request, WsWorkspace *workspace, WsEventFilter *filter, Sender pass_on,
       GError **error)
{
    for (gboolean is_heard = pass_on(request, NULL, error); is_heard;) {
        g_autoptr(GPtrArray) events = await_events(
            workspace, filter, ws_deadline_in(WS_KEEP_ALIVE_MS), request->task.cancellable, error);
        is_heard = events != NULL && (events->len > 0 || pass_on(request, NULL, error));
        for (guint i = 0; is_heard && i < events->len; i++) {
            filter->after_id = ((const WsTimelineEvent *)events->pdata[i])->id;
            is_heard = pass_on(request, events->pdata[i], error);
        }
    }
}

static void
follow_as_source(WsRequest *request, WsWorkspace *workspace, WsEventFilter *filter, GError **error)
{
    ws_reply_begin(request->reply, SOURCE_TYPE, -1);
    follow(request, workspace, filter, send_to_source, error);
    ws_request_explain(request, error);
    json_object *failure = json_object_new_object();
    json_object_object_add(failure, "error", ws_error_to_json(*error));
    /* A browser has events of its own that are called "error". */
    write_to_source(request->reply, "event", "end", failure);
    ws_reply_end(g_steal_pointer(&request->reply), TRUE);
}

json_object *
ws_route_event_stream(WsRequest *request, GError **error)
{
    WsEventFilter filter = {0};
    g_autoptr(WsWorkspace) workspace = read_filter(request, &filter, error);
    if (workspace == NULL)
        return NULL;
    const char *last = ws_request_header(request, "Last-Event-ID");
    if (last != NULL && !g_ascii_string_to_signed(last, 10, 0, G_MAXINT64, &filter.after_id, NULL))
        return ws_fail_null(error, WS_ERROR_INVALID, "\"Last-Event-ID\" must be an event's id");
    const char *accepted = ws_request_header(request, "Accept");
    if (request->task.progress == NULL && accepted != NULL &&
        soup_header_contains(accepted, SOURCE_TYPE))
        follow_as_source(request, workspace, &filter, error);
    else
        follow(request, workspace, &filter, send_as_line, error);
    return NULL;
}

json_object *
ws_route_login(WsRequest *request, GError **error)
{
    ws_json_require(&request->body, "key");
    ws_json_require(&request->body, "peer");
    g_autofree char *key = ws_json_read_string(&request->body, "key");
    g_autofree char *peer = ws_json_read_string(&request->body, "peer");
    g_autoptr(WsWorkspace) workspace =
        ws_request_check_body(request, error)
            ? ws_workspace_find(request->api->core, request->name, NULL, error)
            : NULL;
    if (workspace == NULL)
        return NULL;
    if (strlen(key) > MAX_LOGIN_TEXT || strlen(peer) > MAX_LOGIN_TEXT)
        return ws_fail_null(error, WS_ERROR_INVALID, "\"key\" or \"peer\" is too long");
    ws_events_add(workspace, WS_EVENT_TYPE_SSH, key, peer, 0);
    return json_object_new_object();
}
