#include "ssh-gateway/forwards.h"

#include <libssh/server.h>
#include <string.h>

#include "common/error.h"
#include "common/text.h"
#include "ssh-gateway/tunnel.h"

#define MAX_TUNNELS 256
#define MAX_LISTENERS 64

typedef struct {
    WsFlow flow;
    WsOrigin origin;
} Listener;

struct WsForwards {
    WsLogin *login;
    ssh_session session;
    GPtrArray *listeners;
    GPtrArray *tunnels;
    const Listener *agent; /* one of the listeners, or NULL */
};

static void
listener_free(gpointer data)
{
    Listener *listener = data;
    ws_flow_clear(&listener->flow);
    g_free(listener->origin.id);
    g_free(listener->origin.address);
    g_free(listener);
}

WsForwards *
ws_forwards_new(WsLogin *login, ssh_session session)
{
    WsForwards *self = g_new(WsForwards, 1);
    *self = (WsForwards){login, session, g_ptr_array_new_with_free_func(listener_free),
                         g_ptr_array_new_with_free_func((GDestroyNotify)ws_tunnel_free), NULL};
    return self;
}

void
ws_forwards_free(WsForwards *self)
{
    g_ptr_array_unref(self->tunnels);
    g_ptr_array_unref(self->listeners);
    g_free(self);
}

/* @port and @address are NULL for the agent. */
static Listener *
open_listener(WsForwards *self, char *port, const char *address, GError **error)
{
    if (self->listeners->len >= MAX_LISTENERS)
        return ws_fail_null(error, WS_ERROR_EXHAUSTED, "a login listens on up to %d ports",
                            MAX_LISTENERS);
    Listener *listener = g_new(Listener, 1);
    *listener = (Listener){ws_flow(self->login, NULL, TRUE), {.id = g_uuid_string_random()}};
    WsSessionSpec spec = {.kind = port != NULL ? WS_SESSION_LISTEN : WS_SESSION_AGENT,
                          .argv = (char *[]){listener->origin.id, port, (char *)address, NULL}};
    if (!ws_flow_open_now(&listener->flow, &spec, error)) {
        listener_free(listener);
        return NULL;
    }
    g_ptr_array_add(self->listeners, listener);
    return listener;
}

static void
tell_of(WsForwards *self, const GError *error)
{
    g_autofree char *text = g_strconcat("workspace: ", error->message, NULL);
    if (self->login->end == NULL)
        ws_login_notify(self->login, text);
}

const char *
ws_forwards_offer_agent(WsForwards *self)
{
    g_autoptr(GError) error = NULL;
    if (self->agent == NULL && (self->agent = open_listener(self, NULL, NULL, &error)) == NULL)
        tell_of(self, error);
    return self->agent != NULL ? self->agent->flow.ready : NULL;
}

static const char *
address_to_bind(const char *asked)
{
    if (g_str_equal(asked, "localhost"))
        return "127.0.0.1";
    return *asked == '\0' || g_str_equal(asked, "*") ? "0.0.0.0" : asked;
}

static gboolean
serve_listen(WsForwards *self, ssh_message message)
{
    const char *address = ssh_message_global_request_address(message);
    int asked = ssh_message_global_request_port(message);
    g_autofree char *port = g_strdup_printf("%d", asked);
    g_autoptr(GError) error = NULL;
    Listener *listener = open_listener(self, port, address_to_bind(address), &error);
    if (listener == NULL) {
        tell_of(self, error);
        return FALSE;
    }
    const char *bound = strrchr(listener->flow.ready, ' ');
    listener->origin.address = g_strdup(address);
    listener->origin.port =
        asked != 0 || bound == NULL ? asked : (guint16)g_ascii_strtoull(bound, NULL, 10);
    ssh_message_global_request_reply_success(message, listener->origin.port);
    return TRUE;
}

/* It is removed when it is next tended, as this may be called while the listeners are. */
static gboolean
serve_cancel(WsForwards *self, ssh_message message)
{
    for (guint i = 0; i < self->listeners->len; i++) {
        Listener *listener = self->listeners->pdata[i];
        if (listener->flow.is_finished ||
            g_strcmp0(listener->origin.address, ssh_message_global_request_address(message)) != 0 ||
            listener->origin.port != ssh_message_global_request_port(message))
            continue;
        listener->flow.is_finished = TRUE;
        ssh_message_global_request_reply_success(message, 0);
        return TRUE;
    }
    return FALSE;
}

/* libssh's refusal has no room for a reason. `ssh -v` shows this one. */
static gboolean
serve_dial(WsForwards *self, ssh_message message)
{
    g_autoptr(GError) error = NULL;
    WsTunnel *tunnel =
        self->tunnels->len < MAX_TUNNELS
            ? ws_tunnel_dial(self->login, message, &error)
            : ws_fail_null(&error, WS_ERROR_EXHAUSTED,
                           "a login forwards up to %d connections at a time", MAX_TUNNELS);
    if (tunnel != NULL) {
        g_ptr_array_add(self->tunnels, tunnel);
        return TRUE;
    }
    g_autofree char *reason = ws_text_escape_name(error->message);
    ssh_send_debug(self->session, reason, TRUE);
    return FALSE;
}

gboolean
ws_forwards_serve(WsForwards *self, ssh_message message)
{
    int type = ssh_message_type(message);
    int subtype = ssh_message_subtype(message);
    if (type == SSH_REQUEST_CHANNEL_OPEN && subtype == SSH_CHANNEL_DIRECT_TCPIP)
        return serve_dial(self, message);
    if (type == SSH_REQUEST_GLOBAL && subtype == SSH_GLOBAL_REQUEST_TCPIP_FORWARD)
        return serve_listen(self, message);
    return type == SSH_REQUEST_GLOBAL && subtype == SSH_GLOBAL_REQUEST_CANCEL_TCPIP_FORWARD &&
           serve_cancel(self, message);
}

static void
tend_listeners(WsForwards *self)
{
    for (guint i = self->listeners->len; i-- > 0;) {
        Listener *listener = self->listeners->pdata[i];
        if (!listener->flow.is_finished) {
            if (self->tunnels->len < MAX_TUNNELS && ws_flow_skip_output(&listener->flow))
                g_ptr_array_add(self->tunnels,
                                ws_tunnel_accept(self->login, self->session, &listener->origin));
            continue;
        }
        if (listener == self->agent) {
            self->agent = NULL;
            for (guint each = 0; each < self->tunnels->len; each++)
                ws_tunnel_deny_agent(self->tunnels->pdata[each]);
        }
        g_ptr_array_remove_index(self->listeners, i);
    }
}

void
ws_forwards_tend(WsForwards *self)
{
    tend_listeners(self);
    for (guint i = self->tunnels->len; i-- > 0;) {
        if (ws_tunnel_tend(self->tunnels->pdata[i]))
            continue;
        /* Freeing it calls libssh, which may add another. A listener may have waited for room. */
        ws_tunnel_free(g_ptr_array_steal_index(self->tunnels, i));
        ws_login_ask_for_tending(self->login);
    }
}
