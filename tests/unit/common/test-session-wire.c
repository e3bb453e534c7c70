/* The texts here are the API's: programs depend on them. */
#include "common/session-wire.h"

#include "tests/unit/unit.h"

static GBytes *
bytes_of(const char *text)
{
    return g_bytes_new_static(text, strlen(text));
}

static void
notes_keep_their_form(void **state)
{
    static const char *const texts[] = {
        "{\"type\":\"credit\",\"bytes\":7}",
        "{\"type\":\"eof\"}",
        "{\"type\":\"signal\",\"signal\":\"TERM\"}",
        "{\"type\":\"resize\",\"columns\":100,\"rows\":30}",
        "{\"type\":\"exit\",\"status\":137,\"signal\":\"KILL\",\"timed_out\":false}",
        "{\"type\":\"exit\",\"status\":124,\"signal\":null,\"timed_out\":true}",
        "{\"type\":\"error\",\"error\":{\"code\":\"not_found\",\"message\":\"gone\"}}",
    };
    for (gsize i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(GBytes) text = bytes_of(texts[i]);
        g_auto(WsNote) note = {0};
        assert_true(ws_note_parse(text, &note, NULL));
        g_autofree char *again = ws_note_format(&note);
        assert_string_equal(again, texts[i]);
    }
}

static void
a_request_reaches_the_guest_whole(void **state)
{
    g_autoptr(GBytes) text = bytes_of("{\"argv\": [\"ls\", \"\", \"\\ufffdff\"], \"env\": [\"A=\"],"
                                      " \"cwd\": \"/\", \"tty\": true, \"timeout_ms\": 5}");
    g_auto(WsSessionSpec) asked = {0};
    assert_true(ws_session_request_parse(text, &asked, NULL));
    g_autoptr(GVariant) message = g_variant_ref_sink(ws_session_spec_encode(&asked));
    g_auto(WsSessionSpec) spec = ws_session_spec_decode(message);
    assert_int_equal(spec.kind, WS_SESSION_PROGRAM);
    assert_true(
        g_strv_equal((const char *const *)spec.argv, (const char *[]){"ls", "", "\xff", NULL}));
    assert_string_equal(spec.env[0], "A=");
    assert_string_equal(spec.folder, "/");
    assert_true(spec.has_terminal && spec.columns == 80 && spec.rows == 24 && spec.timeout_ms == 5);
}

static void
a_bad_request_names_its_mistake(void **state)
{
    static const char *const cases[][2] = {
        {"{}", "\"argv\" cannot have 0"},
        {"{\"kind\": \"unpack\", \"argv\": [\"a\"]}", "\"argv\" cannot have 1"},
        {"{\"kind\": \"dance\"}", "\"kind\" must be"},
        {"{\"argv\": [\"a\\u0000b\"]}", "NUL"},
        {"{\"argv\": [\"a\"], \"env\": [\"NAME\"]}", "NAME=VALUE"},
        {"{\"argv\": [\"a\"], \"rows\": 65536}", "\"rows\" must be from"},
        {"{\"argv\": [\"a\"], \"detach\": true}", "\"detach\" is not a known key"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GBytes) text = bytes_of(cases[i][0]);
        g_auto(WsSessionSpec) spec = {0};
        g_autoptr(GError) error = NULL;
        assert_false(ws_session_request_parse(text, &spec, &error));
        assert_error(error, WS_ERROR_INVALID, cases[i][1]);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(notes_keep_their_form),
        cmocka_unit_test(a_request_reaches_the_guest_whole),
        cmocka_unit_test(a_bad_request_names_its_mistake),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
