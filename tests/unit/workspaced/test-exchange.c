#include "tests/unit/unit.h"
#include "workspaced/egress/exchange.h"

#define GET "GET / HTTP/1.1\r\nHost: a.test\r\n"
#define POST "POST / HTTP/1.1\r\nHost: a.test\r\n"
#define IDENTITY "Accept-Encoding: identity\r\n\r\n"
#define VALUE "sec/ret-value"
#define MASKED "*************"

typedef gboolean (*Direction)(WsExchange *, const guint8 *, gsize, GByteArray *, GError **);

static WsExchange *
exchange_new(void)
{
    static WsTarget target = {.host = "a.test", .port = 443};
    static WsGrant grant = {"TOKEN", "PLACEHOLDER", VALUE, NULL};
    static gpointer items[] = {&grant};
    static GPtrArray grants = {items, 1};
    return ws_exchange_new(&target, &grants);
}

/* What comes out when @text goes in, in pieces of up to @piece bytes; then the error, if any. */
static char *
feed(WsExchange *exchange, Direction direction, const char *text, gsize piece)
{
    GByteArray *out = g_byte_array_new();
    g_autoptr(GError) error = NULL;
    for (gsize at = 0, size = strlen(text); at < size; at += piece) {
        if (!direction(exchange, (const guint8 *)text + at, MIN(piece, size - at), out, &error)) {
            g_byte_array_append(out, (const guint8 *)error->message, strlen(error->message));
            break;
        }
    }
    return (char *)g_byte_array_free(g_byte_array_append(out, (const guint8 *)"", 1), FALSE);
}

static void
assert_fed(WsExchange *exchange, Direction direction, const char *text, const char *expected)
{
    g_autofree char *out = feed(exchange, direction, text, G_MAXINT);
    assert_string_equal(out, expected);
}

static void
a_secret_goes_into_headers_only_however_the_bytes_are_cut(void **state)
{
    for (gsize piece = 1; piece < 200; piece += 7) {
        g_autoptr(WsExchange) exchange = exchange_new();
        g_autofree char *out =
            feed(exchange, ws_exchange_request,
                 "POST /PLACEHOLDER HTTP/1.1\nHost: A.test:443\nX:  k=PLACEHOLDER "
                 "\nAccept-Encoding: gzip\n"
                 "Content-Length: 11\n\nPLACEHOLDER" GET
                 "Authorization: basic dTpQTEFDRUhPTERFUg==\r\nUpgrade: h2c\r\n\r\n",
                 piece);
        assert_string_equal(out, "POST /PLACEHOLDER HTTP/1.1\r\nHost: A.test:443\r\nX: k=" VALUE
                                 "\r\nContent-Length: 11\r\n" IDENTITY "PLACEHOLDER" GET
                                 "Authorization: Basic dTpzZWMvcmV0LXZhbHVl\r\n" IDENTITY);
        g_autofree char *used = ws_exchange_used_secrets(exchange);
        assert_string_equal(used, "TOKEN");
    }
}

static void
a_request_that_could_be_read_two_ways_never_passes(void **state)
{
    static const char *const cases[][2] = {
        {"GET / HTTP/1.1\r\nHost: b.test\r\n\r\n", "Host is not"},
        {"GET / HTTP/1.1\r\nHost: a.test:8\r\n\r\n", "Host is not"},
        {"GET / HTTP/1.0\r\n\r\n", "Host is not"},
        {GET "Host: b.test\r\n\r\n", "Host is not"},
        {"GET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", "for a proxy"},
        {"CONNECT / HTTP/1.1\r\nHost: a.test\r\n\r\n", "for a proxy"},
        {"PRI * HTTP/2.0\r\n\r\n", "not plain"},
        {"GET /a b HTTP/1.1\r\nHost: a.test\r\n\r\n", "not plain"},
        {GET "Host : b.test\r\n\r\n", "malformed"},
        {GET " folded\r\n\r\n", "malformed"},
        {GET "X: a\rHost: b.test\r\n\r\n", "control character"},
        {POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "two lengths"},
        {POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\n", "two lengths"},
        {POST "Content-Length: +1\r\n\r\n", "not a number"},
        {POST "Transfer-Encoding: gzip, chunked\r\n\r\n", "transfer coding"},
        {"POST / HTTP/1.0\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n", "not plain"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(WsExchange) exchange = exchange_new();
        g_autofree char *out = feed(exchange, ws_exchange_request, cases[i][0], 5);
        assert_contains(out, cases[i][1]);
        assert_null(strstr(out, "\r\n"));
    }
}

static void
chunks_are_framed_anew_and_an_upgrade_needs_the_servers_word(void **state)
{
    g_autoptr(WsExchange) exchange = exchange_new();
    assert_fed(exchange, ws_exchange_request,
               POST
               "Transfer-Encoding: chunked\r\n\r\n003;x=\"\r\nabc\r\n0\r\nHost: b.test\r\n\r\n",
               POST "Transfer-Encoding: chunked\r\n" IDENTITY "3\r\nabc\r\n0\r\n\r\n");
    assert_fed(exchange, ws_exchange_response, "HTTP/1.1 101 S\r\n\r\n",
               "the server switched protocols unasked");

    g_autoptr(WsExchange) refused = exchange_new();
    assert_fed(refused, ws_exchange_request, GET "Upgrade: websocket\r\n\r\n",
               GET "Upgrade: websocket\r\n" IDENTITY);
    assert_fed(refused, ws_exchange_response, "HTTP/1.1 204 No\r\n\r\n", "HTTP/1.1 204 No\r\n\r\n");
    assert_fed(refused, ws_exchange_request, "GET / HTTP/1.1\r\nHost: b.test\r\n\r\n",
               "the request's Host is not a.test");
}

static void
an_echo_is_masked_however_the_bytes_are_cut(void **state)
{
    for (gsize piece = 1; piece < 40; piece++) {
        g_autoptr(WsExchange) exchange = exchange_new();
        g_free(feed(exchange, ws_exchange_request,
                    "HEAD / HTTP/1.1\r\nHost: a.test\r\n\r\n" GET "\r\n", piece));
        g_autofree char *out =
            feed(exchange, ws_exchange_response,
                 "HTTP/1.1 200 " VALUE "\r\nContent-Length: 9\r\n\r\nHTTP/1.1 100 Go\r\n\r\n"
                 "HTTP/1.1 200 OK\r\nLocation: /?t=sec%2Fret-value\r\nContent-Length: 33\r\n\r\n"
                 "s" VALUE " sec\\/ret-value sec",
                 piece);
        assert_string_equal(
            out, "HTTP/1.1 200 " MASKED "\r\nContent-Length: 9\r\n\r\nHTTP/1.1 100 Go\r\n\r\n"
                 "HTTP/1.1 200 OK\r\nLocation: /?t=" MASKED "**\r\nContent-Length: 33\r\n\r\n"
                 "s" MASKED " " MASKED "* sec");
    }
}

static void
what_is_held_back_says_nothing_of_the_secret(void **state)
{
    static const char *const guesses[] = {"sec/", "sec!", "xxxx"};
    for (gsize i = 0; i < G_N_ELEMENTS(guesses); i++) {
        g_autoptr(WsExchange) exchange = exchange_new();
        assert_fed(exchange, ws_exchange_response,
                   "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\ndata\n\n",
                   "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\ndata\n\n\r\n");
        g_autofree char *echo =
            g_strconcat("\r\n18\r\n12345678901234567890", guesses[i], "\r\n", NULL);
        assert_fed(exchange, ws_exchange_response, echo, "8\r\n12345678\r\n");
    }
}

static void
a_websocket_frame_is_masked_and_passed_on_whole(void **state)
{
    g_autofree char *filler = g_strnfill(0x101, 'x');
    g_autofree char *frames =
        g_strconcat("\x81\x7e\x01\x01", filler, "\x81\x0d" VALUE "\x81\x03sec", NULL);
    g_autofree char *masked =
        g_strconcat("\x81\x7e\x01\x01", filler, "\x81\x0d" MASKED "\x81\x03sec", NULL);
    for (gsize piece = 1; piece < 20; piece++) {
        g_autoptr(WsExchange) exchange = exchange_new();
        g_free(feed(exchange, ws_exchange_request, GET "Upgrade: websocket\r\n\r\n", piece));
        g_free(feed(exchange, ws_exchange_response, "HTTP/1.1 101 S\r\n\r\n", piece));
        g_autofree char *out = feed(exchange, ws_exchange_response, frames, piece);
        assert_string_equal(out, masked);
    }
}

static void
headers_are_counted(void **state)
{
    g_autoptr(GString) request = g_string_new(GET);
    for (int i = 0; i < 300; i++)
        g_string_append(request, "a:\n");
    g_autoptr(WsExchange) exchange = exchange_new();
    assert_fed(exchange, ws_exchange_request, request->str,
               "it is not plain HTTP/1: it has too many headers");
}

static void
no_damaged_response_shows_the_secret(void **state)
{
    static const char sound[] =
        "HTTP/1.1 200 OK\r\nX: " VALUE
        "\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nsec/\r\n9\r\nret-value\r\n0\r\n\r\n"
        "HTTP/1.0 200 OK\r\nContent-Length: 13\r\n\r\n" VALUE "HTTP/1.0 200 OK\r\n\r\n" VALUE;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 3000; round++) {
        g_autofree char *text = g_strdup(sound);
        for (int left = g_rand_int_range(random, 0, 3); left > 0; left--)
            text[g_rand_int_range(random, 0, sizeof sound - 1)] =
                "\r\n :09fx"[g_rand_int_range(random, 0, 8)];
        g_autoptr(WsExchange) exchange = exchange_new();
        g_autofree char *out =
            feed(exchange, ws_exchange_response, text, g_rand_int_range(random, 1, 50));
        assert_null(strstr(out, VALUE));
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_secret_goes_into_headers_only_however_the_bytes_are_cut),
        cmocka_unit_test(a_request_that_could_be_read_two_ways_never_passes),
        cmocka_unit_test(chunks_are_framed_anew_and_an_upgrade_needs_the_servers_word),
        cmocka_unit_test(an_echo_is_masked_however_the_bytes_are_cut),
        cmocka_unit_test(what_is_held_back_says_nothing_of_the_secret),
        cmocka_unit_test(a_websocket_frame_is_masked_and_passed_on_whole),
        cmocka_unit_test(headers_are_counted),
        cmocka_unit_test(no_damaged_response_shows_the_secret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
