#include "client/mcp/rpc.h"

#include <string.h>

#include "client/mcp/lines.h"

#define MAX_BATCH 64

#define ID_MEMBER "\"id\"\\s*:\\s*(-?[0-9]+|\"[^\"\\\\]*\")\\s*"
#define VERSION_MEMBER "\"jsonrpc\"\\s*:\\s*\"2.0\"\\s*"

/* The answers to one line, which are sent once the last reference is gone. */
typedef struct {
    const WsRpc *rpc;
    gboolean is_batch;
    json_object *answers;
} Envelope;

struct WsRpcReply {
    Envelope *envelope;
    json_object *id; /* NULL if it is not known */
};

static void
send_message(const WsRpc *rpc, json_object *message)
{
    g_autofree char *text = ws_json_format(message, FALSE);
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    rpc->send(line, rpc->data);
}

static json_object *
message_new(void)
{
    json_object *message = json_object_new_object();
    ws_json_set_string(message, "jsonrpc", "2.0");
    return message;
}

void
ws_rpc_notify(const WsRpc *rpc, const char *method, json_object *params)
{
    g_autoptr(json_object) message = message_new();
    ws_json_set_string(message, "method", method);
    json_object_object_add(message, "params", params);
    send_message(rpc, message);
}

static void
post_envelope(gpointer data)
{
    Envelope *envelope = data;
    g_autoptr(json_object) answers = envelope->answers;
    if (json_object_array_length(answers) > 0)
        send_message(envelope->rpc,
                     envelope->is_batch ? answers : json_object_array_get_idx(answers, 0));
}

static WsRpcReply *
reply_new(Envelope *envelope, json_object *id)
{
    return g_memdup2(&(WsRpcReply){g_rc_box_acquire(envelope), json_object_get(id)},
                     sizeof(WsRpcReply));
}

json_object *
ws_rpc_id(const WsRpcReply *reply)
{
    return reply->id;
}

void
ws_rpc_drop(WsRpcReply *reply)
{
    json_object_put(reply->id);
    g_rc_box_release_full(reply->envelope, post_envelope);
    g_free(reply);
}

static void
finish(WsRpcReply *reply, const char *key, json_object *value)
{
    json_object *message = message_new();
    json_object_object_add(message, "id", json_object_get(reply->id));
    json_object_object_add(message, key, value);
    json_object_array_add(reply->envelope->answers, message);
    ws_rpc_drop(reply);
}

void
ws_rpc_answer(WsRpcReply *reply, json_object *result)
{
    finish(reply, "result", result);
}

void
ws_rpc_refuse(WsRpcReply *reply, WsRpcError code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_object *error = json_object_new_object();
    ws_json_set_int(error, "code", code);
    ws_json_set_string(error, "message", text);
    finish(reply, "error", error);
}

static gboolean
has(json_object *message, const char *key)
{
    return json_object_object_get_ex(message, key, NULL);
}

static void
take_message(Envelope *envelope, json_object *message)
{
    json_object *id = json_object_object_get(message, "id");
    gboolean has_id =
        json_object_is_type(id, json_type_int) || json_object_is_type(id, json_type_string);
    /* This side asks nothing, and to answer an answer could go on for ever. */
    if (!has(message, "method") && (has(message, "result") || has(message, "error")))
        return;

    g_auto(WsJsonReader) reader = ws_json_reader(message);
    g_autofree char *version = ws_json_read_string(&reader, "jsonrpc");
    g_autofree char *method = ws_json_read_string(&reader, "method");
    json_object *params = ws_json_read_member(&reader, "params", json_type_object);
    ws_json_require(&reader, "method");
    g_autoptr(GError) error = NULL;
    const char *mistake = !ws_json_reader_finish(&reader, &error) ? error->message
                          : g_strcmp0(version, "2.0") != 0        ? "\"jsonrpc\" must be \"2.0\""
                          : !has_id && has(message, "id")
                              ? "\"id\" must be a string or a whole number"
                              : NULL;
    if (mistake != NULL)
        ws_rpc_refuse(reply_new(envelope, has_id ? id : NULL), WS_RPC_BAD_REQUEST, "%s", mistake);
    else
        envelope->rpc->receive(method, params, has_id ? reply_new(envelope, id) : NULL,
                               envelope->rpc->data);
}

static json_object *
match_id(const char *pattern, const char *text, gsize size)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match_full(regex, text, (gssize)size, 0, 0, &match, NULL))
        return NULL;
    g_autofree char *id = g_match_info_fetch(match, 1);
    return g_utf8_validate(id, -1, NULL) ? ws_json_parse(id, strlen(id), NULL) : NULL;
}

/* A client waits in vain for an answer that has no id. Most put it first or last, where it can be
 * found even in a line that cannot be parsed. */
static WsRpcReply *
reply_to_unread(Envelope *envelope, const GString *line)
{
    gsize size = MIN(line->len, WS_LINES_END_SIZE);
    g_autoptr(json_object) id =
        match_id("^\\s*{\\s*(?:" VERSION_MEMBER ",\\s*)?" ID_MEMBER ",", line->str, size);
    if (id == NULL)
        id = match_id(",\\s*" ID_MEMBER "(?:,\\s*" VERSION_MEMBER ")?}\\s*$",
                      line->str + line->len - size, size);
    return reply_new(envelope, id);
}

static void
take_batch(Envelope *envelope, json_object *batch)
{
    gsize count = json_object_array_length(batch);
    envelope->is_batch = count > 0 && count <= MAX_BATCH;
    if (!envelope->is_batch)
        ws_rpc_refuse(reply_new(envelope, NULL), WS_RPC_BAD_REQUEST,
                      "a batch must have from 1 to %d messages", MAX_BATCH);
    for (gsize i = 0; envelope->is_batch && i < count; i++)
        take_message(envelope, json_object_array_get_idx(batch, i));
}

void
ws_rpc_take_line(const GString *line, gboolean is_cut, gpointer data)
{
    Envelope *envelope = g_rc_box_new(Envelope);
    *envelope = (Envelope){data, FALSE, json_object_new_array()};
    g_autoptr(GError) error = NULL;
    g_autoptr(json_object) message = is_cut ? NULL : ws_json_parse(line->str, line->len, &error);
    if (is_cut)
        ws_rpc_refuse(reply_to_unread(envelope, line), WS_RPC_BAD_REQUEST,
                      "the message is larger than %d MiB; send less at a time",
                      WS_RPC_MAX_LINE_MIB);
    else if (message == NULL)
        ws_rpc_refuse(reply_to_unread(envelope, line), WS_RPC_NOT_JSON, "%s", error->message);
    else if (json_object_is_type(message, json_type_array))
        take_batch(envelope, message);
    else
        take_message(envelope, message);
    g_rc_box_release_full(envelope, post_envelope);
}
