#include "workspaced/egress/passage.h"

#include <string.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/splice.h"
#include "workspaced/egress/dial.h"
#include "workspaced/egress/relay.h"

/* Clients open connections ahead of need, and an emulated one is slow. */
#define GREETING_MS (120 * 1000)
#define HANDSHAKE_MS (60 * 1000)

/* How long a refusal waits to learn the protocol. In some, the client never speaks first. */
#define REFUSAL_MS 2000
#define WEB_REFUSAL_MS 10000

typedef struct {
    WsPassage *passage;
    const WsTarget *target;
    GPtrArray *grants; /* those that may be used */
    GByteArray *early; /* read from the guest, and not yet passed on */
    gboolean is_http;  /* what is relayed is read as HTTP */
    gboolean can_answer;
    gboolean has_relayed;
} Attempt;

void
ws_decision_clear(WsDecision *decision)
{
    g_clear_pointer(&decision->target, ws_target_free);
    ws_ruling_clear(&decision->ruling);
    g_free(decision->address);
    g_free(decision->failure);
    g_free(decision->secrets);
}

static gboolean
is_web_port(const WsTarget *target)
{
    return target->port == 80 || target->port == 443;
}

static gboolean
starts_tls(const GByteArray *bytes)
{
    return bytes->len > 0 && bytes->data[0] == WS_TLS_HANDSHAKE;
}

static gboolean
starts_http(const GByteArray *bytes)
{
    g_autofree char *text = g_strndup(bytes->len > 0 ? (const char *)bytes->data : "", bytes->len);
    gsize length = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return length >= 3 && text[length] == ' ' &&
           (text[length + 1] == '/' || strstr(text, " HTTP/1.") != NULL);
}

static gboolean
check_server_name(Attempt *self, GError **error)
{
    WsPassage *passage = self->passage;
    g_autofree char *name = starts_tls(self->early)
                                ? ws_tls_read_server_name(passage->tls, &passage->guest,
                                                          self->early, ws_deadline_in(HANDSHAKE_MS))
                                : NULL;
    return (name != NULL && ws_target_is_named(self->target, name)) ||
           ws_fail(error, WS_ERROR_DENIED, "it is not TLS with the server name %s",
                   self->target->host);
}

/* Many sites share an address, so on the web's ports the name that is asked of the server must be
 * the name that was allowed. A secret travels only in TLS, or to the host's own loopback. */
static gboolean
inspect(Attempt *self, GError **error)
{
    WsPassage *passage = self->passage;
    const WsTarget *target = self->target;
    if (target->is_address || (!is_web_port(target) && self->grants->len == 0))
        return TRUE;
    if (!ws_link_receive(&passage->guest, self->early, 16 * 1024, ws_deadline_in(GREETING_MS),
                         error))
        return FALSE;

    gboolean is_tls = starts_tls(self->early);
    if ((target->port == 443 || (is_tls && target->port != 80)) && !check_server_name(self, error))
        return FALSE;
    if (!is_tls || target->port == 80) {
        if (!ws_target_is_host(target))
            g_ptr_array_set_size(self->grants, 0);
        self->is_http = target->port == 80 || self->grants->len > 0;
        return TRUE;
    }
    if (self->grants->len == 0)
        return TRUE;

    self->is_http = TRUE;
    self->can_answer =
        ws_tls_accept(passage->tls, &passage->guest, self->early, passage->policy->authority,
                      target->host, ws_deadline_in(HANDSHAKE_MS), error);
    g_byte_array_set_size(self->early, 0);
    return self->can_answer;
}

/* A secret is on record before it leaves, however long the connection then stays open. */
static void
note_secrets(WsExchange *exchange, gpointer data)
{
    WsPassage *passage = data;
    g_autofree char *before = passage->decision.secrets;
    passage->decision.secrets = ws_exchange_used_secrets(exchange);
    if (!g_str_equal(passage->decision.secrets, before != NULL ? before : ""))
        passage->report(&passage->decision, passage->data);
}

static gboolean
carry(Attempt *self, GError **error)
{
    WsPassage *passage = self->passage;
    WsDecision *decision = &passage->decision;
    g_auto(WsLink) server = WS_LINK_INIT(-1, passage->guest.cancellable);
    if (!inspect(self, error) ||
        !ws_dial(passage->settings, passage->policy, self->target, &server, &decision->address,
                 &decision->ruling, error) ||
        (passage->guest.tls != NULL && !ws_tls_connect(passage->tls, &server, self->target->host,
                                                       ws_deadline_in(HANDSHAKE_MS), error)))
        return FALSE;
    passage->report(decision, passage->data);

    g_autoptr(WsExchange) exchange =
        self->is_http ? ws_exchange_new(self->target, self->grants) : NULL;
    WsRelay relay = {.guest = &passage->guest,
                     .server = &server,
                     .exchange = exchange,
                     .sending = note_secrets,
                     .data = passage};
    gboolean is_carried = ws_relay_run(&relay, self->early, error);
    /* The server must not take what was cut short for all there is. */
    if (!is_carried)
        ws_socket_reset(g_steal_fd(&server.fd));
    decision->sent = relay.sent;
    decision->received = relay.received;

    self->can_answer = relay.can_interject;
    self->has_relayed = TRUE;
    return is_carried;
}

static char *
format_response(const WsDecision *decision)
{
    g_autofree char *where = ws_target_format(decision->target);
    gboolean is_denied = decision->ruling.rule == NULL;
    g_autofree char *text =
        is_denied ? ws_ruling_explain(&decision->ruling, decision->target)
                  : g_strdup_printf("workspaced cannot reach %s: %s", where, decision->failure);
    return g_strdup_printf("HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: "
                           "%zu\r\nConnection: close\r\n\r\n%s\n",
                           is_denied ? "403 Blocked by workspaced" : "502 Bad Gateway",
                           strlen(text) + 1, text);
}

/* Tells the guest in its own protocol, if that is HTTP or TLS. */
static gboolean
refuse(Attempt *self)
{
    static const guint8 access_denied[] = {21, 3, 3, 0, 2, 2, 49};
    WsLink *guest = &self->passage->guest;
    const WsDecision *decision = &self->passage->decision;
    gint64 deadline = ws_deadline_in(is_web_port(self->target) ? WEB_REFUSAL_MS : REFUSAL_MS);
    if (self->early->len == 0 && !self->has_relayed)
        ws_link_receive(guest, self->early, 4096, deadline, NULL);

    g_autofree char *response = format_response(decision);
    deadline = ws_deadline_in(REFUSAL_MS);
    gboolean is_told =
        guest->tls != NULL || starts_http(self->early)
            ? ws_link_send(guest, response, strlen(response), deadline, NULL)
            : starts_tls(self->early) && decision->ruling.rule == NULL &&
                  ws_link_send(guest, access_denied, sizeof access_denied, deadline, NULL);
    if (is_told)
        ws_link_end(guest);
    /* A client that is still sending its request would not read the answer after a reset. */
    while (is_told && g_get_monotonic_time() < deadline &&
           ws_link_receive(guest, g_byte_array_set_size(self->early, 0), 16 * 1024, deadline, NULL))
        continue;
    return is_told;
}

gboolean
ws_passage_run(WsPassage *passage)
{
    WsDecision *decision = &passage->decision;
    g_autoptr(GPtrArray) grants = ws_policy_grants_for(passage->policy, decision->target);
    g_autoptr(GByteArray) early = g_byte_array_new();
    Attempt attempt = {passage, decision->target, grants, early, .can_answer = TRUE};
    gint64 start = g_get_monotonic_time();

    g_autoptr(GError) error = NULL;
    gboolean is_carried = decision->ruling.rule != NULL && carry(&attempt, &error);
    if (g_error_matches(error, WS_ERROR, WS_ERROR_DENIED) && decision->ruling.rule != NULL) {
        ws_ruling_clear(&decision->ruling);
        decision->ruling.reason = g_strdup(error->message);
    } else if (error != NULL && decision->ruling.rule != NULL) {
        decision->failure = g_strdup(error->message);
    }
    decision->duration_ms = (g_get_monotonic_time() - start) / 1000;
    passage->report(decision, passage->data);
    return is_carried ||
           (attempt.can_answer && !g_cancellable_is_cancelled(passage->guest.cancellable) &&
            refuse(&attempt));
}
