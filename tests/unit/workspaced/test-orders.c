#include "common/labels.h"
#include "tests/unit/unit.h"
#include "workspaced/core/orders.h"

#define MIB (G_GUINT64_CONSTANT(1) << 20)
#define LIST(...) ((char *[]){__VA_ARGS__, NULL})

static const WsSizes no_limits;

static void
a_mistake_is_named(void **state)
{
    g_autofree char *long_word = g_strnfill(256, 'x');
    g_autofree char *long_key = g_strconcat(long_word + 192, "=1", NULL);
    g_autofree char *long_value = g_strconcat("a=", long_word, NULL);
    const struct {
        WsOrder order;
        const char *message;
    } cases[] = {
        {{.idle = "999ms"}, "--idle: \"999ms\" is not off or a duration"},
        {{.ttl = "0"}, "--ttl: "},
        {{.ttl = "3651d"}, "from 1s to 3650d"},
        {{.ssh_agent = "yes"}, "--ssh-agent: \"yes\" is not on or off"},
        {{.pids = 15}, "--pids must be from 16"},
        {{.pids = 1025, .memory = 256 * MIB}, "to 1024, which is 4 for each MiB"},
        {{.labels = LIST("a")}, "write KEY=VALUE"},
        {{.labels = LIST("=1")}, "no valid key"},
        {{.labels = LIST("a b=1")}, "no valid key"},
        {{.labels = LIST(long_key)}, "no valid key"},
        {{.labels = LIST(long_value)}, "no valid value"},
        {{.labels = LIST("a=\033[2J")}, "no valid value"},
        {{.labels = LIST("a=\xff")}, "no valid value"},
        {{.removed_labels = LIST("a=1")}, "write just a"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(ws_order_complete(&cases[i].order, &no_limits, &error));
        assert_error(error, WS_ERROR_INVALID, cases[i].message);
        g_clear_error(&error);
        assert_null(ws_order_update(&(WsOrder){0}, &cases[i].order, &no_limits, &error));
        assert_error(error, WS_ERROR_INVALID, cases[i].message);
    }
}

static void
labels_are_merged_matched_and_capped(void **state)
{
    WsOrder changes = {.labels = LIST("c=x=y", "a=2", "a="), .removed_labels = LIST("b", "z")};
    g_autoptr(WsOrder) order =
        ws_order_update(&(WsOrder){.labels = LIST("b=1", "bb=2")}, &changes, &no_limits, NULL);
    assert_non_null(order);
    g_autofree char *joined = g_strjoinv(" ", order->labels);
    assert_string_equal(joined, "a= bb=2 c=x=y");
    assert_true(ws_labels_match(order->labels, LIST("a", "a=", "c=x=y")));
    assert_false(ws_labels_match(order->labels, LIST("a", "b")));
    assert_false(ws_labels_match(order->labels, LIST("bb=")));
    assert_false(ws_labels_match(NULL, LIST("a")));

    g_auto(GStrv) many = g_new0(char *, WS_MAX_LABELS + 1);
    for (guint i = 0; i < WS_MAX_LABELS; i++)
        many[i] = g_strdup_printf("k%u=", i);
    g_autoptr(GError) error = NULL;
    assert_true(ws_labels_check(many, WS_LABELS_WHOLE, NULL));
    assert_null(ws_order_update(order, &(WsOrder){.labels = many}, &no_limits, &error));
    assert_error(error, WS_ERROR_INVALID, "64 labels at most");
}

static void
only_the_workspace_itself_keeps_its_ttl(void **state)
{
    const WsOrder stored = {.ttl = "1h", .expires_ms = 5};
    g_autoptr(WsOrder) kept = ws_order_update(&stored, &(WsOrder){0}, &no_limits, NULL);
    g_autoptr(WsOrder) copy = ws_order_amend(&stored, &(WsOrder){0}, &no_limits, NULL);
    g_autoptr(WsOrder) off = ws_order_update(&stored, &(WsOrder){.ttl = "off"}, &no_limits, NULL);
    g_autoptr(WsOrder) fresh = ws_order_complete(&stored, &no_limits, NULL);
    assert_true(kept != NULL && copy != NULL && off != NULL && fresh != NULL);
    assert_true(kept->expires_ms == 5 && ws_order_ttl_ms(kept) == 3600000);
    assert_true(copy->expires_ms == 0 && off->expires_ms == 0);
    assert_true(fresh->expires_ms > g_get_real_time() / 1000);
    assert_true(ws_order_idle_ms(kept) == 0 && ws_order_idle_ms(fresh) == 1800000);
}

static void
pids_come_from_the_flag_the_config_or_the_memory(void **state)
{
    /* The flag, runArgs, limits.pids and the result. */
    static const guint cases[][4] = {
        {0, 0, 0, 512},         {20, 99, 0, 20},  {0, 99, 0, 99},     {0, 1, 0, 16},
        {0, G_MAXINT, 0, 1024}, {0, 0, 100, 100}, {900, 0, 100, 100},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_int_equal(ws_order_pids(&(WsOrder){.memory = 256 * MIB, .pids = cases[i][0]},
                                       &(WsPlan){.pids = cases[i][1]},
                                       &(WsSizes){.pids = cases[i][2]}),
                         cases[i][3]);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mistake_is_named),
        cmocka_unit_test(labels_are_merged_matched_and_capped),
        cmocka_unit_test(only_the_workspace_itself_keeps_its_ttl),
        cmocka_unit_test(pids_come_from_the_flag_the_config_or_the_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
