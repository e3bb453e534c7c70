#include "tests/unit/unit.h"
#include "workspaced/history/retention.h"

#define HOUR_MS (G_GINT64_CONSTANT(3600) * 1000)
#define NOW_US (1000 * 24 * HOUR_MS * 1000)

static const WsRetention retention = {2 * HOUR_MS, 24 * HOUR_MS, 96 * HOUR_MS};

static GPtrArray *
history_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)ws_checkpoint_free);
}

static WsCheckpoint *
add(GPtrArray *history, gint64 parent, gint64 age_minutes)
{
    WsCheckpoint *checkpoint = g_new(WsCheckpoint, 1);
    *checkpoint = (WsCheckpoint){.number = history->len + 1,
                                 .parent = parent,
                                 .time_us = NOW_US - age_minutes * 60 * G_USEC_PER_SEC,
                                 .cause = WS_CAUSE_EXEC,
                                 .commit = g_strdup("commit"),
                                 .tags = g_new0(char *, 1)};
    g_ptr_array_add(history, checkpoint);
    return checkpoint;
}

/* Takes @checkpoints. */
static void
assert_numbers(GPtrArray *checkpoints, const char *expected)
{
    g_autoptr(GString) numbers = g_string_new(NULL);
    for (guint i = 0; i < checkpoints->len; i++)
        g_string_append_printf(numbers, "%d ",
                               (int)((const WsCheckpoint *)checkpoints->pdata[i])->number);
    g_ptr_array_unref(checkpoints);
    assert_string_equal(numbers->str, expected);
}

static void
the_last_of_each_hour_and_day_stays(void **state)
{
    static const gint64 ages[] = {9000, 8000, 2800, 2000, 1500, 230, 200, 170, 100, 90, -5, 0};
    g_autoptr(GPtrArray) history = history_new();
    for (gsize i = 0; i < G_N_ELEMENTS(ages); i++)
        add(history, history->len, ages[i]);
    assert_numbers(ws_retention_choose(history, 12, NULL, 0, &retention, NOW_US), "1 2 3 4 6 ");
}

static void
only_a_plain_link_of_the_chain_may_go(void **state)
{
    g_autoptr(GPtrArray) history = history_new();
    WsCheckpoint *all[12] = {NULL};
    for (gint64 number = 1; number <= 11; number++)
        all[number] = add(history, number == 11 ? 6 : number - 1, 9000);
    all[1]->cause = WS_CAUSE_MANUAL;
    g_strfreev(all[2]->tags);
    all[2]->tags = g_strsplit("good", " ", -1);
    g_clear_pointer(&all[3]->commit, g_free);
    all[9]->is_poisoned = all[10]->is_poisoned = TRUE;
    /* 4 is the head, a fork starts at 5, and the tree branches at 6. */
    assert_numbers(ws_retention_choose(history, 4, &(gint64){5}, 1, &retention, NOW_US), "7 9 ");
}

/* 1 - 2 - 3 - 5, with 4 from 3 and 6 from 2. */
static void
a_move_abandons_its_own_branch_and_what_descends_from_that(void **state)
{
    static const gint64 parents[] = {0, 1, 2, 3, 3, 2};
    g_autoptr(GPtrArray) history = history_new();
    for (gsize i = 0; i < G_N_ELEMENTS(parents); i++)
        add(history, parents[i], 0);
    assert_numbers(ws_checkpoints_ancestry(history, 5), "1 2 3 5 ");
    assert_numbers(ws_checkpoints_abandoned(history, 5, 2), "3 4 5 ");
    assert_numbers(ws_checkpoints_abandoned(history, 5, 6), "3 4 5 ");
    assert_numbers(ws_checkpoints_abandoned(history, 5, 4), "5 ");
    assert_numbers(ws_checkpoints_abandoned(history, 5, 1), "2 3 4 5 6 ");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_of_each_hour_and_day_stays),
        cmocka_unit_test(only_a_plain_link_of_the_chain_may_go),
        cmocka_unit_test(a_move_abandons_its_own_branch_and_what_descends_from_that),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
