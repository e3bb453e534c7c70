#include "workspaced/api/e2b/connect.h"

#include <string.h>

#include "common/error.h"

#define HEAD_SIZE 5
#define FLAG_END 2

/* The protocol allows ten digits. */
#define MAX_TIMEOUT_MS 9999999999.0

typedef struct {
    const char *name;
    guint status;
} Code;

/* 502 is what the SDKs take for a sandbox that does not run. */
static Code
code_of(const GError *error)
{
    static const Code codes[] = {
        [WS_ERROR_INVALID] = {"invalid_argument", 400},
        [WS_ERROR_TOO_LARGE] = {"invalid_argument", 400},
        [WS_ERROR_UNAUTHORIZED] = {"unauthenticated", 401},
        [WS_ERROR_DENIED] = {"permission_denied", 403},
        [WS_ERROR_NOT_FOUND] = {"not_found", 404},
        [WS_ERROR_CONFLICT] = {"already_exists", 409},
        [WS_ERROR_EXHAUSTED] = {"resource_exhausted", 429},
        [WS_ERROR_CANCELLED] = {"canceled", 499},
        [WS_ERROR_UNSUPPORTED] = {"unimplemented", 501},
        [WS_ERROR_UNAVAILABLE] = {"unavailable", 502},
        [WS_ERROR_TIMED_OUT] = {"deadline_exceeded", 504},
    };
    return error->domain == WS_ERROR && (gsize)error->code < G_N_ELEMENTS(codes) &&
                   codes[error->code].name != NULL
               ? codes[error->code]
               : (Code){"internal", 500};
}

static json_object *
describe_failure(const GError *failure)
{
    json_object *object = json_object_new_object();
    ws_json_set_string(object, "code", code_of(failure).name);
    ws_json_set_string(object, "message", failure->message);
    return object;
}

/* @unread may stay empty, if the request ends just there. */
static gboolean
await_bytes(WsDialogue *dialogue, GByteArray *unread, gsize size, GError **error)
{
    gssize count = 1;
    while (unread->len < size && count > 0)
        count = ws_dialogue_read(dialogue, unread, error);
    return count > 0 ||
           (count == 0 && (unread->len == 0 ||
                           ws_fail(error, WS_ERROR_INVALID, "the request ends within a message")));
}

gboolean
ws_connect_receive(WsDialogue *dialogue, GByteArray *unread, json_object **out_message,
                   GError **error)
{
    *out_message = NULL;
    if (!await_bytes(dialogue, unread, HEAD_SIZE, error))
        return FALSE;
    if (unread->len == 0)
        return TRUE;
    guint32 size = 0;
    memcpy(&size, unread->data + 1, sizeof size);
    size = GUINT32_FROM_BE(size);
    if (unread->data[0] != 0)
        return ws_fail(error, WS_ERROR_UNSUPPORTED,
                       "a message with flags, such as for compression, is not supported");
    if (size > WS_DIALOGUE_MAX_JSON)
        return ws_fail(error, WS_ERROR_INVALID, "a message has up to 8 MiB");
    if (!await_bytes(dialogue, unread, HEAD_SIZE + size, error))
        return FALSE;
    *out_message = ws_json_parse((const char *)unread->data + HEAD_SIZE, size, error);
    g_byte_array_remove_range(unread, 0, HEAD_SIZE + size);
    return *out_message != NULL;
}

static gboolean
send_envelope(WsDialogue *dialogue, guint8 flags, json_object *message, GError **error)
{
    g_autofree char *text = ws_json_format(message, FALSE);
    json_object_put(message);
    guint32 size = GUINT32_TO_BE(strlen(text));
    g_autoptr(GByteArray) envelope = g_byte_array_new();
    g_byte_array_append(envelope, &flags, 1);
    g_byte_array_append(envelope, (const guint8 *)&size, sizeof size);
    g_byte_array_append(envelope, (const guint8 *)text, strlen(text));
    return ws_dialogue_write(dialogue, WS_CONNECT_STREAM_TYPE, envelope->data, envelope->len,
                             error);
}

gboolean
ws_connect_send(WsDialogue *dialogue, json_object *message, GError **error)
{
    return send_envelope(dialogue, 0, message, error);
}

void
ws_connect_end(WsDialogue *dialogue, const GError *failure)
{
    json_object *last = failure != NULL ? ws_json_wrap("error", describe_failure(failure))
                                        : json_object_new_object();
    if (send_envelope(dialogue, FLAG_END, last, NULL))
        ws_dialogue_end(dialogue, WS_CONNECT_STREAM_TYPE);
}

void
ws_connect_refuse(WsDialogue *dialogue, const GError *failure)
{
    g_autoptr(json_object) body = describe_failure(failure);
    ws_dialogue_answer(dialogue, code_of(failure).status, body);
}

/* Older Python SDKs write a fraction. */
gboolean
ws_connect_read_timeout(const WsDialogue *dialogue, guint64 *out_ms, GError **error)
{
    const char *text = ws_dialogue_header(dialogue, "Connect-Timeout-Ms");
    char *end = NULL;
    double ms = text != NULL ? g_ascii_strtod(text, &end) : 0;
    if (text != NULL && !(g_ascii_isdigit(*text) && *end == '\0' && ms <= MAX_TIMEOUT_MS))
        return ws_fail(error, WS_ERROR_INVALID, "Connect-Timeout-Ms must have up to ten digits");
    *out_ms = (guint64)ms;
    return TRUE;
}

/* GLib's decoder skips whatever it does not understand, and drops a last group with no padding. */
GBytes *
ws_connect_decode_bytes(const char *text, GError **error)
{
    gsize length = strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/-_");
    if (length % 4 == 1 || text[length + strspn(text + length, "=")] != '\0')
        return ws_fail_null(error, WS_ERROR_INVALID, "the input is not base64");
    g_autofree char *padded =
        g_strdup_printf("%.*s%.*s", (int)length, text, (int)(-length % 4), "==");
    g_strdelimit(g_strdelimit(padded, "-", '+'), "_", '/');
    gsize size = 0;
    guchar *bytes = g_base64_decode(padded, &size);
    return g_bytes_new_take(bytes, size);
}
