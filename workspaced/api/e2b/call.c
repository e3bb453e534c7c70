#include "workspaced/api/e2b/call.h"

#include <string.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/text.h"
#include "workspaced/api/reply.h"
#include "workspaced/core/operations.h"

#define PING_MS (20 * 1000)
#define MAX_TIMEOUT_S (3650 * 24 * 60 * 60)

/* Every image of E2B's has it, and programs name it. */
#define USUAL_USER "user"

/* The SDKs look for the last three words. */
#define NOT_RUNNING "a running sandbox %.100s was not found: %s"

void
ws_e2b_call_clear(WsE2bCall *call)
{
    g_free(call->secret);
    g_free(call->id);
    g_clear_pointer(&call->record, ws_record_free);
    g_clear_pointer(&call->sandbox, ws_sandbox_free);
    g_byte_array_unref(call->unread);
    g_free(call->user);
    json_object_put(call->result);
}

gboolean
ws_e2b_call_load(WsE2bCall *call, GError **error)
{
    WsRecord *record = ws_status(&call->task, call->name, error);
    if (record == NULL)
        return FALSE;
    g_clear_pointer(&call->record, ws_record_free);
    g_clear_pointer(&call->sandbox, ws_sandbox_free);
    call->record = record;
    return ws_sandbox_load(call->api->core->catalog, record->id, &call->sandbox, error) &&
           (call->sandbox == NULL || !call->sandbox->is_snapshot ||
            ws_fail(error, WS_ERROR_NOT_FOUND, "%s is a snapshot; create a sandbox from it",
                    call->id));
}

static gboolean
is_paused(const WsRecord *record, const WsSandbox *sandbox)
{
    return sandbox != NULL && sandbox->is_paused && !ws_state_has_machine(record->state);
}

gboolean
ws_e2b_call_wake(WsE2bCall *call, GError **error)
{
    if (!is_paused(call->record, call->sandbox))
        return TRUE;
    if (!call->sandbox->wakes_on_use)
        return ws_fail(error, WS_ERROR_UNAVAILABLE, "it is paused");
    return ws_sandbox_resume(&call->task, call->name, TRUE, 0, error) &&
           ws_e2b_call_load(call, error);
}

/* A VM ends before its workspace is deleted or paused. The turn comes after. */
static void
await_outcome(const WsE2bCall *call)
{
    G_GNUC_UNUSED g_autoptr(WsTurn) turn =
        ws_turn_begin(&call->task, call->record->name, WS_PLACE_FIRM, NULL);
}

static const char *
find_absence(const WsE2bCall *call, const GError *failure)
{
    static const char deleted[] = "it was killed, or its timeout has passed";
    WsCatalog *catalog = call->api->core->catalog;
    if (call->record == NULL)
        return failure->code == WS_ERROR_NOT_FOUND ? deleted : NULL;
    if (failure->code == WS_ERROR_UNAVAILABLE && !is_paused(call->record, call->sandbox))
        await_outcome(call);
    g_autoptr(GError) error = NULL;
    g_autoptr(WsRecord) record = ws_record_load(catalog, call->record->id, &error);
    if (record == NULL)
        return error->code == WS_ERROR_NOT_FOUND ? deleted : NULL;
    g_autoptr(WsSandbox) sandbox = NULL;
    return failure->code == WS_ERROR_UNAVAILABLE &&
                   ws_sandbox_load(catalog, record->id, &sandbox, NULL) &&
                   is_paused(record, sandbox)
               ? "it is paused, until it is connected to"
               : NULL;
}

void
ws_e2b_call_explain(const WsE2bCall *call, GError **error)
{
    const char *absence = find_absence(call, *error);
    if (absence == NULL)
        return;
    g_clear_error(error);
    ws_error_set(error, WS_ERROR_UNAVAILABLE, NOT_RUNNING, call->id != NULL ? call->id : "",
                 absence);
}

/* For an RPC, it is the user of HTTP's basic scheme. */
static char *
find_user(const WsDialogue *dialogue)
{
    static const char scheme[] = "Basic ";
    const char *header = ws_dialogue_header(dialogue, "Authorization");
    if (header == NULL || !g_str_has_prefix(header, scheme))
        return g_strdup(ws_dialogue_parameter(dialogue, "username"));
    gsize size = 0;
    g_autofree char *pair = (char *)g_base64_decode(header + strlen(scheme), &size);
    const char *colon = memchr(pair, ':', size);
    return g_strndup(pair, colon != NULL ? (gsize)(colon - pair) : size);
}

static gboolean
lacks_user(const WsFileSite *site)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(WsFileInfo) root = ws_live_stat(site, "/", &error);
    return root == NULL && error->code == WS_ERROR_INVALID;
}

WsFileSite
ws_e2b_call_site(WsE2bCall *call)
{
    g_free(call->user);
    call->user = find_user(call->dialogue);
    WsFileSite site = {&call->task, call->name, call->user};
    if (site.user != NULL &&
        (*site.user == '\0' || (g_str_equal(site.user, USUAL_USER) && lacks_user(&site))))
        site.user = NULL;
    return site;
}

gint64
ws_e2b_call_deadline(const WsE2bCall *call)
{
    return call->timeout_ms > 0 ? ws_deadline_in((gint64)call->timeout_ms) : WS_FOREVER;
}

gint64
ws_e2b_next_ping(gint64 deadline_us)
{
    return MIN(deadline_us, ws_deadline_in(PING_MS));
}

gboolean
ws_e2b_check_deadline(gint64 deadline_us, GError **error)
{
    return g_get_monotonic_time() < deadline_us ||
           ws_fail(error, WS_ERROR_TIMED_OUT, "the time that was allowed has passed");
}

guint
ws_e2b_status_of(const GError *error)
{
    return g_error_matches(error, WS_ERROR, WS_ERROR_UNSUPPORTED) ? SOUP_STATUS_NOT_IMPLEMENTED
                                                                  : ws_reply_status_of(error);
}

json_object *
ws_e2b_describe_failure(guint status, const GError *error)
{
    json_object *object = json_object_new_object();
    ws_json_set_int(object, "code", status);
    ws_json_set_string(object, "message", error->message);
    return object;
}

WsJsonReader
ws_e2b_read_object(WsJsonReader *reader, const char *key)
{
    return ws_json_reader(ws_json_read_member(reader, key, json_type_object));
}

GStrv
ws_e2b_read_pairs(WsJsonReader *reader, const char *key)
{
    g_autoptr(GStrvBuilder) pairs = g_strv_builder_new();
    json_object *object = ws_json_read_member(reader, key, json_type_object);
    if (object == NULL)
        return g_strv_builder_end(pairs);
    g_auto(WsJsonReader) members = ws_json_reader(object);
    json_object_object_foreach(object, name, unused)
    {
        g_autofree char *value = ws_json_read_string(&members, name);
        if (value != NULL)
            g_strv_builder_add_many(pairs, name, value, NULL);
    }
    if (members.error != NULL && reader->error == NULL)
        g_propagate_prefixed_error(&reader->error, g_steal_pointer(&members.error),
                                   "in \"%s\": ", key);
    return g_strv_builder_end(pairs);
}

GStrv
ws_e2b_read_environment(WsJsonReader *reader, const char *key)
{
    g_auto(GStrv) pairs = ws_e2b_read_pairs(reader, key);
    g_autoptr(GStrvBuilder) env = g_strv_builder_new();
    for (GStrv pair = pairs; *pair != NULL; pair += 2) {
        if ((**pair == '\0' || strchr(*pair, '=') != NULL) && reader->error == NULL)
            ws_error_set(&reader->error, WS_ERROR_INVALID,
                         "\"%.100s\" cannot be the name of a variable", *pair);
        g_autofree char *entry = g_strjoin("=", pair[0], pair[1], NULL);
        g_strv_builder_add(env, entry);
    }
    return g_strv_builder_end(env);
}

guint
ws_e2b_read_timeout(WsJsonReader *reader)
{
    guint seconds =
        ws_json_read_int(reader, "timeout", 0, MAX_TIMEOUT_S, WS_SANDBOX_USUAL_TIMEOUT_S);
    return MAX(seconds, 1);
}

static gboolean
asks_for_nothing(json_object *value)
{
    switch (json_object_get_type(value)) {
    case json_type_null:
        return TRUE;
    case json_type_object:
        return json_object_object_length(value) == 0;
    case json_type_array:
        return json_object_array_length(value) == 0;
    default:
        return FALSE;
    }
}

gboolean
ws_e2b_finish_reading(WsJsonReader *reader, GError **error)
{
    if (reader->error != NULL || reader->object == NULL)
        return ws_json_reader_finish(reader, error);
    json_object_object_foreach(reader->object, key, value)
    {
        if (!g_ptr_array_find_with_equal_func(reader->asked, key, g_str_equal, NULL) &&
            !asks_for_nothing(value))
            return ws_fail(error, WS_ERROR_UNSUPPORTED,
                           "the option \"%.100s\" is not supported by workspaced", key);
    }
    return TRUE;
}
