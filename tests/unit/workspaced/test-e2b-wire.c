/* Requests that arrive in pieces of every size, and damaged ones. */
#include <sys/socket.h>

#include "common/error.h"
#include "common/fd.h"
#include "tests/unit/scratch.h"
#include "workspaced/api/e2b/connect.h"
#include "workspaced/api/e2b/multipart.h"

#define HEAD(type)                                                                                 \
    "POST /files?a=1&a=2+3 HTTP/1.1\r\nTransfer-Encoding: chunked\r\nContent-Type: " type "\r\n\r" \
    "\n"
#define PART(name) "--edge\r\ncontent-disposition: form-data; " name "\r\n\r\n"

/* Lines that are nearly a delimiter. */
#define TRICKY "\r\n--edg\r\n-\r\n\r\n--\r"

static const char form[] =
    "ignored\r\n" PART("name=\"file\"; filename=\"a%22;\\\\b\"") TRICKY "\r\n" PART(
        "name=\"other\"") "skipped\r\n" PART("filename=empty; name=file") "\r\n--edge--\r\n";

typedef struct {
    WsLink link;
    WsDialogue *dialogue;
} Request;

static void
request_clear(Request *request)
{
    ws_dialogue_free(request->dialogue);
    ws_link_clear(&request->link);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

/* A socket of packets gives each chunk to a read of its own. */
static void
send_request(Request *out_request, const char *head, const char *body, gsize size, gsize step)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends), 0);
    for (gsize done = 0, count = 1; count > 0; done += count) {
        count = MIN(step, size - done);
        g_autoptr(GString) chunk = g_string_new(NULL);
        g_string_printf(chunk, "%zx\r\n", count);
        g_string_append(g_string_append_len(chunk, body + done, (gssize)count), "\r\n");
        assert_int_equal(write(ends[1], chunk->str, chunk->len), chunk->len);
    }
    close(ends[1]);
    out_request->link = WS_LINK_INIT(ends[0], NULL);
    g_autoptr(GByteArray) early =
        g_byte_array_append(g_byte_array_new(), (const guint8 *)head, strlen(head));
    out_request->dialogue = ws_dialogue_new(&out_request->link, early, NULL);
}

/* Each file as NAME=CONTENT; or NULL. */
static char *
read_form(const char *body, gsize size, gsize step, GError **error)
{
    g_auto(Request) request = {0};
    send_request(&request, HEAD("multipart/form-data; boundary=\"edge\""), body, size, step);
    assert_string_equal(ws_dialogue_parameter(request.dialogue, "a"), "1,2 3");
    g_autoptr(WsMultipart) parts = ws_multipart_new(request.dialogue, error);
    g_autoptr(GString) all = g_string_new(NULL);
    for (;;) {
        g_autofree char *name = NULL;
        if (!ws_multipart_next(parts, "file", &name, error))
            return NULL;
        if (name == NULL)
            return g_strdup(all->str);
        g_autoptr(GByteArray) content = g_byte_array_new();
        gssize count = 0;
        while ((count = ws_multipart_read(parts, content, error)) > 0)
            continue;
        if (count < 0)
            return NULL;
        g_string_append_printf(all, "%s=%.*s;", name, content->len,
                               content->len > 0 ? (char *)content->data : "");
    }
}

static void
a_form_reads_alike_however_it_is_cut(void **state)
{
    for (gsize step = 2; step <= sizeof form; step++) {
        g_autofree char *files = read_form(form, strlen(form), step, NULL);
        assert_non_null(files);
        assert_string_equal(files, "a\";\\b=" TRICKY ";empty=;");
    }
}

static void
a_form_that_ends_early_is_refused(void **state)
{
    for (gsize size = 0; size < strlen(form) - strlen("\r\n"); size++) {
        g_autoptr(GError) error = NULL;
        assert_null(read_form(form, size, 7, &error));
        assert_true(g_error_matches(error, WS_ERROR, WS_ERROR_INVALID));
    }
}

static void
a_damaged_form_is_read_or_refused(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    for (int i = 0; i < 2000; i++) {
        g_autofree char *body = g_strdup(form);
        for (int change = 0; change < 3; change++)
            body[g_rand_int_range(random, 0, sizeof form - 1)] =
                "\0\r\n-\";=\\*%"[g_rand_int_range(random, 0, 10)];
        g_autoptr(GError) error = NULL;
        g_autofree char *files = read_form(body, sizeof form - 1, 50, &error);
        assert_true((files == NULL) == (error != NULL));
    }
}

static void
envelopes_read_alike_however_they_are_cut(void **state)
{
    static const char body[] = "\0\0\0\0\7{\"a\":1}\0\0\0\0\2{}";
    for (gsize step = 1; step < sizeof body; step++) {
        g_auto(Request) request = {0};
        send_request(&request, HEAD(WS_CONNECT_STREAM_TYPE), body, sizeof body - 1, step);
        g_autoptr(GByteArray) unread = g_byte_array_new();
        for (int members = 1; members >= -1; members--) {
            g_autoptr(json_object) message = NULL;
            assert_true(ws_connect_receive(request.dialogue, unread, &message, NULL));
            assert_int_equal(message != NULL ? json_object_object_length(message) : -1, members);
        }
    }
}

static void
bytes_come_in_either_alphabet(void **state)
{
    const char *const cases[][2] = {{"", ""},      {"Pj4+", ">>>"}, {"Pj4-", ">>>"},
                                    {"YQ==", "a"}, {"YQ", "a"},     {"YWI", "ab"},
                                    {"Y", NULL},   {"Y Q", NULL},   {"YQ==YQ==", NULL}};
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GBytes) bytes = ws_connect_decode_bytes(cases[i][0], NULL);
        const char *expected = cases[i][1];
        assert_true((bytes == NULL) == (expected == NULL));
        g_autoptr(GBytes) wanted = g_bytes_new(expected, expected != NULL ? strlen(expected) : 0);
        assert_true(bytes == NULL || g_bytes_equal(bytes, wanted));
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_form_reads_alike_however_it_is_cut),
        cmocka_unit_test(a_form_that_ends_early_is_refused),
        cmocka_unit_test(a_damaged_form_is_read_or_refused),
        cmocka_unit_test(envelopes_read_alike_however_they_are_cut),
        cmocka_unit_test(bytes_come_in_either_alphabet),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
