#include "workspaced/egress/exchange.h"

#include <string.h>

#include "common/error.h"
#include "workspaced/egress/http.h"
#include "workspaced/egress/websocket.h"

#define MAX_PIPELINED 1024
#define MAX_USES 8
#define MAX_BASIC 2048

typedef enum {
    ASKED_PLAIN = 1,
    ASKED_HEAD,
    ASKED_UPGRADE
} Asked;

struct WsExchange {
    const WsTarget *target;
    const GPtrArray *grants;
    gboolean *is_used; /* by grant */
    guint uses;        /* in the present request */
    WsHttp *requests;
    WsHttp *responses;
    GQueue unanswered; /* of Asked */
    WsMask *mask;
    gboolean is_upgraded;
    WsWebsocket websocket;
};

/* NULL if @text has no placeholder. */
static char *
substitute(WsExchange *self, const char *text)
{
    g_autoptr(GString) changed = g_string_new(text);
    guint before = self->uses;
    for (guint i = 0; i < self->grants->len && self->uses < MAX_USES; i++) {
        const WsGrant *grant = self->grants->pdata[i];
        guint count =
            g_string_replace(changed, grant->placeholder, grant->value, MAX_USES - self->uses);
        self->is_used[i] |= count > 0;
        self->uses += count;
    }
    return self->uses > before ? g_strdup(changed->str) : NULL;
}

static char *
substitute_basic(WsExchange *self, const char *value)
{
    static const char scheme[] = "Basic ";
    if (g_ascii_strncasecmp(value, scheme, strlen(scheme)) != 0 || strlen(value) > MAX_BASIC)
        return NULL;
    gsize size = 0;
    g_autofree guchar *bytes = g_base64_decode(value + strlen(scheme), &size);
    g_autofree char *credentials = g_strndup((const char *)bytes, size);
    g_autofree char *changed = substitute(self, credentials);
    if (changed == NULL)
        return NULL;
    g_autofree char *encoded = g_base64_encode((const guchar *)changed, strlen(changed));
    ws_mask_add_text(self->mask, encoded);
    return g_strconcat(scheme, encoded, NULL);
}

static void
put_secrets_in(WsExchange *self, WsHead *head)
{
    /* What is compressed could not be masked. */
    ws_head_set(head, "Accept-Encoding", "identity");
    ws_head_set(head, "Sec-WebSocket-Extensions", NULL);
    self->uses = 0;
    for (guint i = 0; i < head->headers->len; i++) {
        WsHeader *header = head->headers->pdata[i];
        char *value = substitute(self, header->value);
        if (value != NULL || (value = substitute_basic(self, header->value)) != NULL) {
            g_free(header->value);
            header->value = value;
        }
    }
}

static gboolean
check_request(const WsExchange *self, const WsHead *head, GError **error)
{
    const char *path = head->start[1];
    const char *version = head->start[2];
    gboolean is_old = g_strcmp0(version, "HTTP/1.0") == 0;
    if ((!is_old && g_strcmp0(version, "HTTP/1.1") != 0) ||
        (is_old && ws_head_get(head, "Transfer-Encoding") != NULL) ||
        strchr(head->start[0], '\t') != NULL || strchr(path, '\t') != NULL)
        return ws_fail(error, WS_ERROR_DENIED, "it is not plain HTTP/1");
    if ((path[0] != '/' && !g_str_equal(path, "*")) ||
        g_ascii_strcasecmp(head->start[0], "CONNECT") == 0)
        return ws_fail(error, WS_ERROR_DENIED, "the request is one for a proxy");
    if (ws_head_count(head, "Host") != 1 ||
        !ws_target_is_named(self->target, ws_head_get(head, "Host")))
        return ws_fail(error, WS_ERROR_DENIED, "the request's Host is not %s", self->target->host);
    return self->unanswered.length < MAX_PIPELINED ||
           ws_fail(error, WS_ERROR_DENIED, "too many requests are waiting");
}

static gboolean
on_request(WsHead *head, WsBody *out_body, GByteArray *out, gpointer data, GError **error)
{
    WsExchange *self = data;
    if (!check_request(self, head, error))
        return FALSE;
    /* After an upgrade to HTTP/2, requests could name any host. */
    const char *upgrade = ws_head_get(head, "Upgrade");
    gboolean is_upgrade = upgrade != NULL && g_ascii_strcasecmp(upgrade, "websocket") == 0;
    ws_head_set(head, "Upgrade", is_upgrade ? "websocket" : NULL);
    Asked asked = g_str_equal(head->start[0], "HEAD") ? ASKED_HEAD
                  : is_upgrade                        ? ASKED_UPGRADE
                                                      : ASKED_PLAIN;
    g_queue_push_tail(&self->unanswered, GINT_TO_POINTER(asked));

    if (self->grants->len > 0)
        put_secrets_in(self, head);
    ws_head_write(head, out);
    *out_body = WS_BODY_IF_STATED;
    return TRUE;
}

static void
on_request_body(const guint8 *bytes, gsize size, GByteArray *out, gpointer data)
{
    g_byte_array_append(out, bytes, size);
}

static gboolean
on_response(WsHead *head, WsBody *out_body, GByteArray *out, gpointer data, GError **error)
{
    WsExchange *self = data;
    guint64 status = 0;
    if (!g_str_has_prefix(head->start[0], "HTTP/1.") ||
        !g_ascii_string_to_unsigned(head->start[1], 10, 100, 999, &status, NULL))
        return ws_fail(error, WS_ERROR_FAILED, "the answer is not HTTP/1");
    Asked asked = GPOINTER_TO_INT(status < 200 ? g_queue_peek_head(&self->unanswered)
                                               : g_queue_pop_head(&self->unanswered));
    gboolean is_empty = status < 200 || status == 204 || status == 304 || asked == ASKED_HEAD;
    *out_body = status == 101 ? WS_BODY_RAW : is_empty ? WS_BODY_NONE : WS_BODY_ALWAYS;
    if (status == 101 && asked != ASKED_UPGRADE)
        return ws_fail(error, WS_ERROR_FAILED, "the server switched protocols unasked");
    self->is_upgraded = status == 101;
    if (self->is_upgraded)
        ws_http_go_raw(self->requests);

    const char *coding = ws_head_get(head, "Content-Encoding");
    if (self->grants->len > 0 && !is_empty && coding != NULL &&
        (g_ascii_strcasecmp(coding, "identity") != 0 ||
         ws_head_count(head, "Content-Encoding") > 1))
        return ws_fail(error, WS_ERROR_FAILED,
                       "the answer is compressed unasked, so a secret in it could not be masked");

    g_autoptr(GByteArray) text = g_byte_array_new();
    ws_head_write(head, text);
    ws_mask_feed(self->mask, text->data, text->len, out);
    ws_mask_flush(self->mask, out);
    return TRUE;
}

static void
on_response_body(const guint8 *bytes, gsize size, GByteArray *out, gpointer data)
{
    WsExchange *self = data;
    if (size > 0 && self->is_upgraded)
        ws_websocket_mask(&self->websocket, self->mask, bytes, size, out);
    else if (size > 0)
        ws_mask_feed(self->mask, bytes, size, out);
    else
        ws_mask_flush(self->mask, out);
}

WsExchange *
ws_exchange_new(const WsTarget *target, const GPtrArray *grants)
{
    static const WsHttpHandlers requests = {on_request, on_request_body};
    static const WsHttpHandlers responses = {on_response, on_response_body};
    WsExchange *self = g_new(WsExchange, 1);
    *self = (WsExchange){.target = target,
                         .grants = grants,
                         .is_used = g_new0(gboolean, grants->len),
                         .requests = ws_http_new(&requests, self),
                         .responses = ws_http_new(&responses, self),
                         .mask = ws_mask_new()};
    for (guint i = 0; i < grants->len; i++)
        ws_mask_add_secret(self->mask, ((const WsGrant *)grants->pdata[i])->value);
    return self;
}

void
ws_exchange_free(WsExchange *exchange)
{
    g_free(exchange->is_used);
    ws_http_free(exchange->requests);
    ws_http_free(exchange->responses);
    g_queue_clear(&exchange->unanswered);
    ws_mask_free(exchange->mask);
    g_free(exchange);
}

gboolean
ws_exchange_request(WsExchange *exchange, const guint8 *bytes, gsize size, GByteArray *out,
                    GError **error)
{
    g_autoptr(GError) failure = NULL;
    return ws_http_feed(exchange->requests, bytes, size, out, &failure) ||
           ws_fail(error, WS_ERROR_DENIED, "%s", failure->message);
}

gboolean
ws_exchange_response(WsExchange *exchange, const guint8 *bytes, gsize size, GByteArray *out,
                     GError **error)
{
    return ws_http_feed(exchange->responses, bytes, size, out, error);
}

gboolean
ws_exchange_can_interject(const WsExchange *exchange)
{
    return !ws_http_is_in_body(exchange->responses);
}

char *
ws_exchange_used_secrets(const WsExchange *exchange)
{
    GString *names = g_string_new(NULL);
    for (guint i = 0; i < exchange->grants->len; i++) {
        if (exchange->is_used[i])
            g_string_append_printf(names, "%s%s", names->len > 0 ? " " : "",
                                   ((const WsGrant *)exchange->grants->pdata[i])->name);
    }
    return g_string_free(names, FALSE);
}
