#include "workspaced/egress/relay.h"

#include "common/error.h"

#define PIECE_SIZE (64 * 1024)

typedef struct {
    WsRelay *relay;
    gboolean is_outbound;
    GByteArray *pending;
    gboolean has_ended; /* its source */
    gboolean is_done;
    gboolean is_reset; /* its source */
} Flow;

static gboolean
take(Flow *flow, const guint8 *bytes, gsize size, GError **error)
{
    WsExchange *exchange = flow->relay->exchange;
    if (exchange == NULL) {
        g_byte_array_append(flow->pending, bytes, size);
        return TRUE;
    }
    if (!flow->is_outbound)
        return ws_exchange_response(exchange, bytes, size, flow->pending, error);
    if (!ws_exchange_request(exchange, bytes, size, flow->pending, error))
        return FALSE;
    if (flow->relay->sending != NULL)
        flow->relay->sending(exchange, flow->relay->data);
    return TRUE;
}

static gboolean
fill(Flow *flow, gboolean *out_has_moved, GError **error)
{
    WsRelay *relay = flow->relay;
    guint8 piece[PIECE_SIZE];
    gssize count =
        ws_link_read(flow->is_outbound ? relay->guest : relay->server, piece, sizeof piece);
    if (count == WS_LINK_WOULD_BLOCK)
        return TRUE;
    flow->is_reset = count == WS_LINK_FAILED;
    if (flow->is_reset)
        return ws_fail(error, WS_ERROR_UNAVAILABLE, "the %s reset the connection",
                       flow->is_outbound ? "workspace" : "server");
    *out_has_moved = TRUE;
    flow->has_ended = count == 0;
    relay->received += flow->is_outbound ? 0 : count;
    return take(flow, piece, count, error);
}

static gboolean
step(Flow *flow, gboolean *out_has_moved, GError **error)
{
    if (flow->is_done)
        return TRUE;
    GByteArray *pending = flow->pending;
    if (pending->len == 0 && !flow->has_ended)
        return fill(flow, out_has_moved, error);

    WsLink *sink = flow->is_outbound ? flow->relay->server : flow->relay->guest;
    gssize count =
        pending->len > 0 ? ws_link_write(sink, pending->data, pending->len) : ws_link_end(sink);
    if (count == WS_LINK_WOULD_BLOCK)
        return TRUE;
    *out_has_moved = TRUE;
    /* A server that stops listening may have answered, and that answer is still passed on. */
    flow->is_done = count <= 0;
    g_byte_array_remove_range(pending, 0, MAX(count, 0));
    flow->relay->sent += flow->is_outbound ? MAX(count, 0) : 0;
    return count >= 0 || flow->is_outbound ||
           ws_fail(error, WS_ERROR_UNAVAILABLE, "the workspace reset the connection");
}

static gboolean
is_over(const Flow *out, const Flow *in)
{
    return out->relay->ends_with_either ? in->is_done || (out->is_done && out->has_ended)
                                        : in->is_done && out->is_done;
}

static gboolean
run(Flow *out, Flow *in, GError **error)
{
    WsRelay *relay = out->relay;
    while (!is_over(out, in)) {
        gboolean has_moved = FALSE;
        if (g_cancellable_is_cancelled(relay->guest->cancellable))
            return ws_fail(error, WS_ERROR_CANCELLED, "it was cut off");
        relay->guest->wanted = relay->server->wanted = 0;
        if (!step(out, &has_moved, error) || !step(in, &has_moved, error) ||
            (!has_moved && !ws_link_await(relay->guest, relay->server, G_MAXINT64, error)))
            return FALSE;
    }
    return TRUE;
}

gboolean
ws_relay_run(WsRelay *relay, const GByteArray *early, GError **error)
{
    g_autoptr(GByteArray) outbound = g_byte_array_new();
    g_autoptr(GByteArray) inbound = g_byte_array_new();
    Flow out = {relay, TRUE, .pending = outbound};
    Flow in = {relay, FALSE, .pending = inbound};
    if ((early->len == 0 || take(&out, early->data, early->len, error)) && run(&out, &in, error))
        return TRUE;
    /* A reset is passed on as one: a client retries if an idle connection is reset. */
    relay->can_interject = !in.is_reset && relay->exchange != NULL &&
                           ws_exchange_can_interject(relay->exchange) && inbound->len == 0 &&
                           !in.is_done;
    return FALSE;
}
