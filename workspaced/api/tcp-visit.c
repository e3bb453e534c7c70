#include "workspaced/api/tcp-visit.h"

#include <string.h>

#include "common/api-version.h"
#include "common/fd.h"
#include "common/places.h"
#include "common/socket.h"
#include "workspaced/api/e2b/e2b.h"
#include "workspaced/api/routes.h"
#include "workspaced/egress/http.h"
#include "workspaced/egress/relay.h"
#include "workspaced/egress/tls.h"
#include "workspaced/threads.h"

#define PIECE_SIZE 4096
#define SWITCHING "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: ssh\r\n\r\n"

typedef struct {
    const WsTcpVisit *visit;
    WsLink client;
    GByteArray *early; /* what is to be passed on, of all that has been read */
    const WsRoute *route;
    gboolean has_head;
    gboolean is_tunnel;
    gboolean is_e2b;
    gboolean is_public; /* its route needs no token */
    char *token;
    char *versions;
    GError *refusal;
} Visit;

static void
visit_clear(Visit *self)
{
    ws_link_clear(&self->client);
    g_byte_array_unref(self->early);
    g_free(self->token);
    g_free(self->versions);
    g_clear_error(&self->refusal);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Visit, visit_clear)

/* Of a request for a public route, only the route's own words are passed on. */
static gboolean
on_head(WsHead *head, WsBody *out_body, GByteArray *out, gpointer data, GError **error)
{
    Visit *self = data;
    self->token = g_strdup(ws_bearer_of(ws_head_get(head, "Authorization")));
    self->versions = g_strdup(ws_head_get(head, WS_API_HEADER));
    self->has_head = TRUE;
    *out_body = WS_BODY_RAW;

    g_autofree char *path = g_strndup(head->start[1], strcspn(head->start[1], "?"));
    WsRouteMatch match = ws_route_find(head->start[0], path);
    self->is_tunnel = g_str_equal(head->start[0], "GET") && g_str_equal(path, WS_SSH_TUNNEL_PATH);
    self->is_e2b = ws_e2b_is_meant(head);
    self->route = match.route;
    self->is_public = !self->is_e2b && match.route != NULL && match.route->right == WS_RIGHT_NONE;
    if (self->is_public) {
        g_autofree char *bare = g_strdup_printf("%s %s HTTP/1.1\r\nHost: localhost\r\n\r\n",
                                                match.route->method, match.route->path);
        g_byte_array_append(out, (const guint8 *)bare, strlen(bare));
    } else if (!self->is_tunnel) {
        ws_head_write(head, out);
    }
    ws_route_match_clear(&match);
    return TRUE;
}

static void
on_body(const guint8 *bytes, gsize size, GByteArray *out, gpointer self)
{
    if (!((const Visit *)self)->is_public)
        g_byte_array_append(out, bytes, size);
}

/* FALSE if the caller has gone. A head that is malformed leaves a refusal. */
static gboolean
read_head(Visit *self)
{
    static const WsHttpHandlers handlers = {on_head, on_body};
    WsHttp *http = ws_http_new(&handlers, self);
    g_autoptr(GByteArray) piece = g_byte_array_new();
    while (!self->has_head && self->refusal == NULL &&
           ws_link_receive(&self->client, g_byte_array_set_size(piece, 0), PIECE_SIZE, WS_FOREVER,
                           NULL) &&
           !g_cancellable_is_cancelled(self->visit->cancellable)) {
        g_autoptr(GError) mistake = NULL;
        if (!ws_http_feed(http, piece->data, piece->len, self->early, &mistake))
            ws_error_set(&self->refusal, WS_ERROR_INVALID, "the request is malformed: %s",
                         mistake->message);
    }
    ws_http_free(http);
    return self->has_head || self->refusal != NULL;
}

static void
judge(gpointer data)
{
    Visit *self = data;
    if (ws_api_check_client(self->versions, &self->refusal))
        self->visit->admit(&(WsClaim){.token = self->token}, self->visit->data, &self->refusal);
}

static void
tally_refusal(const Visit *self)
{
    const WsRoute *route = self->route;
    WsTally *tally =
        route != NULL ? ws_tally_begin(route->method, route->path) : ws_tally_begin(NULL, NULL);
    ws_tally_set_peer(tally, self->client.fd);
    ws_tally_end_with(tally, self->refusal);
}

/* Closing with bytes unread would reset the connection, and could take the answer with it. */
static void
refuse(Visit *self)
{
    tally_refusal(self);
    g_autofree char *answer = ws_reply_format_refusal(self->refusal);
    if (!ws_link_send(&self->client, answer, strlen(answer), WS_FOREVER, NULL))
        return;
    ws_link_end(&self->client);
    g_autoptr(GByteArray) piece = g_byte_array_new();
    while (!g_cancellable_is_cancelled(self->visit->cancellable) &&
           ws_link_receive(&self->client, g_byte_array_set_size(piece, 0), PIECE_SIZE, WS_FOREVER,
                           NULL))
        continue;
}

static void
pass_on(Visit *self)
{
    g_autofree char *path = ws_home_path(self->is_tunnel ? WS_SSH_SOCKET : WS_GATEWAY_SOCKET);
    g_auto(WsLink) inner = WS_LINK_INIT(ws_socket_connect(path, NULL), self->visit->cancellable);
    if (inner.fd < 0) {
        ws_error_set(&self->refusal, WS_ERROR_UNAVAILABLE, "the server's %s does not answer",
                     self->is_tunnel ? "SSH gateway" : "API");
        return;
    }
    ws_fd_set_nonblocking(inner.fd);
    if (self->is_tunnel &&
        !ws_link_send(&self->client, SWITCHING, strlen(SWITCHING), WS_FOREVER, NULL))
        return;
    WsRelay relay = {.guest = &self->client, .server = &inner, .ends_with_either = TRUE};
    G_GNUC_UNUSED gboolean is_whole = ws_relay_run(&relay, self->early, NULL);
}

void
ws_tcp_visit_run(const WsTcpVisit *visit)
{
    g_auto(Visit) self = {.visit = visit,
                          .client = WS_LINK_INIT(visit->fd, visit->cancellable),
                          .early = g_byte_array_new()};
    if ((visit->context != NULL &&
         !ws_tls_accept_with(visit->context, &self.client, WS_FOREVER, NULL)) ||
        !read_head(&self))
        return;
    if (self.is_e2b && self.refusal == NULL) {
        ws_e2b_serve(visit, &self.client, self.early);
        return;
    }
    if (self.refusal == NULL && !self.is_public)
        ws_call_on_main(judge, &self);
    if (self.refusal == NULL)
        pass_on(&self);
    if (self.refusal != NULL)
        refuse(&self);
}
