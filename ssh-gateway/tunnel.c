#include "ssh-gateway/tunnel.h"

#include <libssh/callbacks.h>
#include <libssh/server.h>

#include "common/error.h"

struct WsTunnel {
    WsFlow flow;
    struct ssh_channel_callbacks_struct callbacks;
    gboolean is_closed;
    gboolean is_cut_off;
    gboolean has_sent_end;

    /* For one that begins in the workspace. */
    ssh_session opening; /* until the client has answered */
    char *address;
    int port;
    gboolean is_agent;
};

static void
on_close(ssh_session session, ssh_channel channel, void *tunnel)
{
    ((WsTunnel *)tunnel)->is_closed = TRUE;
}

static WsTunnel *
tunnel_new(WsLogin *login)
{
    WsTunnel *tunnel = g_new(WsTunnel, 1);
    *tunnel = (WsTunnel){.flow = ws_flow(login, NULL, TRUE),
                         .callbacks = {.userdata = tunnel, .channel_close_function = on_close}};
    ssh_callbacks_init(&tunnel->callbacks);
    return tunnel;
}

static gboolean
take_channel(WsTunnel *tunnel, ssh_channel channel)
{
    tunnel->flow.channel = channel;
    return channel != NULL && ssh_set_channel_callbacks(channel, &tunnel->callbacks) == SSH_OK;
}

void
ws_tunnel_free(WsTunnel *tunnel)
{
    if (tunnel->flow.channel != NULL)
        ssh_remove_channel_callbacks(tunnel->flow.channel, &tunnel->callbacks);
    ws_flow_clear(&tunnel->flow);
    g_free(tunnel->address);
    g_free(tunnel);
}

WsTunnel *
ws_tunnel_dial(WsLogin *login, ssh_message request, GError **error)
{
    g_autofree char *port =
        g_strdup_printf("%d", ssh_message_channel_request_open_destination_port(request));
    char *host = (char *)ssh_message_channel_request_open_destination(request);
    WsSessionSpec spec = {.kind = WS_SESSION_DIAL, .argv = (char *[]){port, host, NULL}};
    WsTunnel *tunnel = tunnel_new(login);
    if (ws_flow_open_now(&tunnel->flow, &spec, error) &&
        (take_channel(tunnel, ssh_message_channel_request_open_reply_accept(request)) ||
         ws_fail(error, WS_ERROR_FAILED, "cannot open a channel")))
        return tunnel;
    ws_tunnel_free(tunnel);
    return NULL;
}

WsTunnel *
ws_tunnel_accept(WsLogin *login, ssh_session session, const WsOrigin *origin)
{
    WsTunnel *tunnel = tunnel_new(login);
    tunnel->opening = session;
    tunnel->address = g_strdup(origin->address);
    tunnel->port = origin->port;
    tunnel->is_agent = origin->address == NULL;
    ws_flow_open(&tunnel->flow,
                 &(WsSessionSpec){.kind = WS_SESSION_ACCEPT, .argv = (char *[]){origin->id, NULL}});
    return tunnel;
}

void
ws_tunnel_deny_agent(WsTunnel *tunnel)
{
    tunnel->is_cut_off |= tunnel->is_agent;
}

/* The peer is the guest's word, and the client may print it. */
static int
open_forwarded(const WsTunnel *tunnel)
{
    g_auto(GStrv) peer = g_strsplit(tunnel->flow.ready, " ", 2);
    guint64 port = 0;
    gboolean is_sound = g_strv_length(peer) == 2 && g_hostname_is_ip_address(peer[0]) &&
                        strchr(peer[0], '%') == NULL &&
                        g_ascii_string_to_unsigned(peer[1], 10, 0, G_MAXUINT16, &port, NULL);
    return ssh_channel_open_reverse_forward(tunnel->flow.channel, tunnel->address, tunnel->port,
                                            is_sound ? peer[0] : "127.0.0.1", (int)port);
}

/* The first call asks the client, and each later one looks for the answer. Until that has come the
 * channel must stay, whatever becomes of the socket. */
static gboolean
tend_opening(WsTunnel *tunnel)
{
    WsFlow *flow = &tunnel->flow;
    if (flow->ready == NULL)
        return !flow->is_finished;
    if (flow->channel == NULL &&
        (tunnel->is_cut_off || !take_channel(tunnel, ssh_channel_new(tunnel->opening))))
        return FALSE;
    int outcome =
        tunnel->is_agent ? ssh_channel_open_auth_agent(flow->channel) : open_forwarded(tunnel);
    if (outcome == SSH_OK)
        tunnel->opening = NULL;
    /* A channel that was opened and closed at once reads as a failure. */
    return outcome != SSH_ERROR;
}

/* A client closes as soon as it has sent and seen an end. What it sent is then still delivered. */
gboolean
ws_tunnel_tend(WsTunnel *tunnel)
{
    WsFlow *flow = &tunnel->flow;
    if (tunnel->opening != NULL && !tend_opening(tunnel))
        return FALSE;
    if (tunnel->opening != NULL)
        return TRUE;
    if (tunnel->is_cut_off || (tunnel->is_closed && !tunnel->has_sent_end) ||
        !ws_flow_move_input(flow) || !ws_flow_move_output(flow))
        return FALSE;
    if (!g_queue_is_empty(&flow->output))
        return TRUE;
    if (flow->has_output_ended && !tunnel->has_sent_end) {
        tunnel->has_sent_end = TRUE;
        ssh_channel_send_eof(flow->channel);
    }
    gboolean is_abandoned = tunnel->is_closed && flow->input->len == 0 && !flow->has_ended_input &&
                            ssh_channel_poll(flow->channel, FALSE) == 0;
    if (!flow->is_finished && !is_abandoned)
        return TRUE;
    ssh_channel_close(flow->channel);
    return FALSE;
}
