/* Watching a folder: as a stream, or by asking now and then, as the synchronous Python SDK does. */
#include "common/error.h"
#include "workspaced/api/e2b/connect.h"
#include "workspaced/api/e2b/describe.h"
#include "workspaced/api/e2b/handlers.h"
#include "workspaced/api/e2b/watchers.h"

typedef struct {
    char *path;
    gboolean is_recursive;
    gboolean wants_entries;
} Wish;

static void
wish_clear(Wish *wish)
{
    g_free(wish->path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Wish, wish_clear)

static gboolean
read_wish(WsJsonReader *body, Wish *out_wish, GError **error)
{
    char *path = ws_json_read_string(body, "path");
    *out_wish =
        (Wish){path != NULL ? path : g_strdup("."), ws_json_read_bool(body, "recursive", FALSE),
               ws_json_read_bool(body, "includeEntry", FALSE)};
    return ws_json_reader_finish(body, error);
}

static json_object *
describe_event(const WsFileEvent *event, gboolean wants_entry)
{
    static const char *const types[] = {
        [WS_FILE_CREATED] = "EVENT_TYPE_CREATE",   [WS_FILE_WRITTEN] = "EVENT_TYPE_WRITE",
        [WS_FILE_REMOVED] = "EVENT_TYPE_REMOVE",   [WS_FILE_MOVED_AWAY] = "EVENT_TYPE_RENAME",
        [WS_FILE_ATTRIBUTES] = "EVENT_TYPE_CHMOD",
    };
    json_object *object = json_object_new_object();
    ws_json_set_string(object, "name", event->path);
    ws_json_set_string(object, "type", types[event->change]);
    if (wants_entry && event->info != NULL)
        json_object_object_add(object, "entry", ws_e2b_describe_entry(event->info));
    return object;
}

static gboolean
pass_on_next(const WsE2bCall *call, WsFileWatch *watch, const Wish *wish, gint64 deadline_us,
             GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(WsFileEvent) event =
        ws_file_watch_next(watch, ws_e2b_next_ping(deadline_us), &failure);
    if (event == NULL && failure->code != WS_ERROR_TIMED_OUT) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    return ws_connect_send(
        call->dialogue,
        event != NULL ? ws_json_wrap("filesystem", describe_event(event, wish->wants_entries))
                      : ws_json_wrap("keepalive", json_object_new_object()),
        error);
}

/* It ends only by a failure, which a hang-up is too. */
gboolean
ws_e2b_watch(WsE2bCall *call, GError **error)
{
    gint64 deadline_us = ws_e2b_call_deadline(call);
    WsFileSite site = ws_e2b_call_site(call);
    g_auto(Wish) wish = {0};
    g_autoptr(WsFileWatch) watch =
        read_wish(&call->body, &wish, error)
            ? ws_file_watch_open(&site, wish.path, wish.is_recursive, error)
            : NULL;
    if (watch == NULL ||
        !ws_connect_send(call->dialogue, ws_json_wrap("start", json_object_new_object()), error))
        return FALSE;
    while (ws_e2b_check_deadline(deadline_us, error) &&
           pass_on_next(call, watch, &wish, deadline_us, error))
        continue;
    return FALSE;
}

gboolean
ws_e2b_add_watcher(WsE2bCall *call, GError **error)
{
    WsFileSite site = ws_e2b_call_site(call);
    g_auto(Wish) wish = {0};
    g_autofree char *id = read_wish(&call->body, &wish, error)
                              ? ws_watcher_add(&site, call->record->id, wish.path,
                                               wish.is_recursive, wish.wants_entries, error)
                              : NULL;
    if (id != NULL)
        call->result = ws_json_wrap("watcherId", ws_json_new_string(id));
    return id != NULL;
}

static char *
read_id(WsJsonReader *body, GError **error)
{
    ws_json_require(body, "watcherId");
    g_autofree char *id = ws_json_read_string(body, "watcherId");
    return ws_json_reader_finish(body, error) ? g_steal_pointer(&id) : NULL;
}

gboolean
ws_e2b_poll_watcher(WsE2bCall *call, GError **error)
{
    g_autofree char *id = read_id(&call->body, error);
    g_autoptr(GPtrArray) events = id != NULL ? ws_watcher_poll(call->record->id, id, error) : NULL;
    if (events == NULL)
        return FALSE;
    json_object *array = json_object_new_array();
    for (guint i = 0; i < events->len; i++)
        json_object_array_add(array, describe_event(events->pdata[i], TRUE));
    call->result = ws_json_wrap("events", array);
    return TRUE;
}

gboolean
ws_e2b_remove_watcher(WsE2bCall *call, GError **error)
{
    g_autofree char *id = read_id(&call->body, error);
    call->result = json_object_new_object();
    return id != NULL && ws_watcher_remove(call->record->id, id, error);
}
