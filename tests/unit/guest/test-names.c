#include "guest/server/names.h"
#include "tests/unit/unit.h"

enum {
    A = 1,
    AAAA = 28
};

static GByteArray *
query_for(const char *name, guint8 type)
{
    GByteArray *query = g_byte_array_append(g_byte_array_new(), (guint8[12]){7, 7, 1, 0, 0, 1}, 12);
    g_auto(GStrv) labels = g_strsplit(name, ".", -1);
    for (GStrv label = labels; *label != NULL; label++) {
        g_byte_array_append(query, &(guint8){strlen(*label)}, 1);
        g_byte_array_append(query, (const guint8 *)*label, strlen(*label));
    }
    return g_byte_array_append(query, (guint8[]){0, 0, type, 0, 1}, 5);
}

/* The address in the answer; or else its code, which is 0 for "no data". */
static guint32
ask(WsNames *names, const char *name, guint8 type)
{
    g_autoptr(GByteArray) query = query_for(name, type);
    g_autoptr(GByteArray) reply = ws_names_answer(names, "own", query->data, query->len);
    assert_non_null(reply);
    guint32 address = 0;
    memcpy(&address, reply->data + reply->len - 4, 4);
    return reply->data[7] == 1 ? GUINT32_FROM_BE(address) : reply->data[3] & 15U;
}

static void
a_name_keeps_its_address(void **state)
{
    g_autoptr(WsNames) names = ws_names_new();
    guint32 address = ask(names, "A.Test", A);
    assert_int_not_equal(ask(names, "b.test", A), address);
    assert_int_equal(ask(names, "a.test", A), address);
    assert_string_equal(ws_names_lookup(names, address), "a.test");
    assert_null(ws_names_lookup(names, address - 1));
    assert_int_equal(ask(names, "a.test", AAAA), 0);
    assert_int_equal(ask(names, "a b.test", A), 3);
    assert_int_equal(ask(names, "own", A), 0x7f000101);
}

static void
a_fixed_name_has_its_own_address(void **state)
{
    g_autoptr(WsNames) names = ws_names_new();
    ws_names_fix(names, "DB=10.231.0.2");
    ws_names_fix(names, "odd=::1");
    assert_int_equal(ask(names, "db", A), 0x0ae70002);
    assert_string_equal(ws_names_lookup(names, ask(names, "odd", A)), "odd");
}

static void
addresses_stay_in_their_range_when_they_run_out(void **state)
{
    g_autoptr(WsNames) names = ws_names_new();
    for (guint i = 0; i < 0x20000; i++) {
        g_autofree char *name = g_strdup_printf("n%u", i);
        guint32 address = ask(names, name, A);
        assert_in_range(address, 0xc6120100, 0xc613ffff);
        assert_string_equal(ws_names_lookup(names, address), name);
    }
}

static void
a_query_that_is_cut_short_gets_no_reply(void **state)
{
    g_autoptr(WsNames) names = ws_names_new();
    g_autoptr(GByteArray) query = query_for("a.example.test", A);
    for (guint size = 1; size < query->len; size++) {
        g_autofree guint8 *part = g_memdup2(query->data, size);
        assert_null(ws_names_answer(names, "own", part, size));
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_keeps_its_address),
        cmocka_unit_test(a_fixed_name_has_its_own_address),
        cmocka_unit_test(addresses_stay_in_their_range_when_they_run_out),
        cmocka_unit_test(a_query_that_is_cut_short_gets_no_reply),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
