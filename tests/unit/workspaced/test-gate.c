/* A gate between a channel and a server on loopback, with no daemon and no VM. */
#include <netinet/in.h>
#include <poll.h>

#include "common/fd.h"
#include "tests/unit/unit.h"
#include "workspaced/egress/gate.h"

typedef struct {
    WsEgressSettings settings;
    WsEgress egress;
    WsGate *gate;
    WsChannel *host;
    WsChannel *guest;
    int listener;
    guint16 port;
    gboolean is_ready;
    gboolean is_closed;
    gint ended; /* atomic: connections whose last entry has been logged */
} Fixture;

static void
on_ready(gpointer fixture)
{
    ((Fixture *)fixture)->is_ready = TRUE;
}

static void
on_opened(WsStream *stream, WsMessageKind kind, GVariant *request, gpointer fixture)
{
    ws_gate_accept(((Fixture *)fixture)->gate, stream, request);
}

static void
on_closed(gpointer fixture)
{
    ((Fixture *)fixture)->is_closed = TRUE;
}

static void
on_decision(const char *id, WsDecision *decision, gpointer fixture)
{
    g_atomic_int_add(&((Fixture *)fixture)->ended, decision->duration_ms >= 0);
}

static void
run_until(const gboolean *flag)
{
    while (!*flag)
        g_main_context_iteration(NULL, TRUE);
}

static int
set_up(void **state)
{
    static const WsChannelHandlers host = {on_ready, NULL, on_opened};
    static const WsChannelHandlers guest = {NULL, NULL, NULL};
    Fixture *self = *state = g_new0(Fixture, 1);
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fds[2];
    self->listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(self->listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(self->listener, 1) < 0 ||
        getsockname(self->listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) <
            0 ||
        socketpair(AF_UNIX, SOCK_STREAM, 0, fds) < 0)
        return -1;
    self->port = ntohs(address.sin_port);
    self->settings.private_ranges = g_array_new(FALSE, FALSE, sizeof(WsCidr));
    self->egress = (WsEgress){&self->settings, NULL, on_decision, self};
    self->gate = ws_gate_new(&self->egress, "id");
    self->host = ws_channel_new(WS_CHANNEL_HOST, fds[0], &host, self);
    self->guest = ws_channel_new(WS_CHANNEL_GUEST, fds[1], &guest, self);
    run_until(&self->is_ready);
    return 0;
}

static int
tear_down(void **state)
{
    g_autofree Fixture *self = *state;
    ws_channel_free(self->guest);
    ws_channel_free(self->host);
    ws_gate_unref(self->gate);
    ws_egress_settings_clear(&self->settings);
    ws_fd_clear(&self->listener);
    return 0;
}

static void
allow_the_server(Fixture *self, gboolean is_for_set_up)
{
    g_autofree char *rule = g_strdup_printf(WS_HOST_NAME ":%u", self->port);
    g_autoptr(WsPolicy) policy = ws_policy_new("app", self->settings.private_ranges);
    policy->is_for_set_up = is_for_set_up;
    g_ptr_array_add(policy->rules, ws_rule_parse(rule, NULL));
    ws_gate_set_policy(self->gate, policy);
}

static WsStream *
connect_to(Fixture *self, const char *host)
{
    static const WsStreamHandlers handlers = {.closed = on_closed};
    WsStream *stream = ws_stream_open(self->guest, WS_MESSAGE_CONNECT,
                                      g_variant_new("(^ayq)", host, self->port), NULL);
    assert_non_null(stream);
    self->is_closed = FALSE;
    ws_stream_set_handlers(stream, &handlers, self);
    return stream;
}

static void
run_until_readable(int fd)
{
    while (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 0)
        g_main_context_iteration(NULL, FALSE);
}

static void
a_connection_does_not_outlast_set_up_even_if_a_rule_allows_it(void **state)
{
    Fixture *self = *state;
    allow_the_server(self, TRUE);
    WsStream *stream = connect_to(self, WS_HOST_NAME);
    run_until_readable(self->listener);
    ws_autofd int server = accept(self->listener, NULL, NULL);

    allow_the_server(self, TRUE);
    ws_stream_write(stream, WS_LANE_STDOUT, "x", 1);
    run_until_readable(server);
    char byte = 0;
    assert_int_equal(read(server, &byte, 1), 1);

    allow_the_server(self, FALSE);
    run_until(&self->is_closed);
    assert_int_equal(read(server, &byte, 1), -1);
    assert_int_equal(g_atomic_int_get(&self->ended), 1);
}

static void
nothing_passes_without_a_policy_or_with_a_forged_name(void **state)
{
    Fixture *self = *state;
    connect_to(self, WS_HOST_NAME);
    run_until(&self->is_closed);
    allow_the_server(self, FALSE);
    connect_to(self, WS_HOST_NAME "\r\nX: y");
    run_until(&self->is_closed);
    assert_int_equal(poll(&(struct pollfd){.fd = self->listener, .events = POLLIN}, 1, 0), 0);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            a_connection_does_not_outlast_set_up_even_if_a_rule_allows_it, set_up, tear_down),
        cmocka_unit_test_setup_teardown(nothing_passes_without_a_policy_or_with_a_forged_name,
                                        set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
