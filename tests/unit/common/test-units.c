#include "common/units.h"

#include "tests/unit/unit.h"

typedef struct {
    const char *text;
    guint64 value; /* 0 if it is refused */
} Case;

static void
check(gboolean (*parse)(const char *, guint64 *, GError **), const Case *cases)
{
    for (; cases->text != NULL; cases++) {
        guint64 value = 0;
        g_autoptr(GError) error = NULL;
        if (!parse(cases->text, &value, &error))
            assert_error(error, WS_ERROR_INVALID, cases->text);
        assert_int_equal(value, cases->value);
    }
}

static void
durations(void **state)
{
    check(ws_duration_parse, (const Case[]){{"90", 90000},
                                            {"1.5s", 1500},
                                            {"250ms", 250},
                                            {"1h30m", 5400000},
                                            {"2d", 172800000},
                                            {"", 0},
                                            {"0", 0},
                                            {"-1s", 0},
                                            {"5x", 0},
                                            {"s", 0},
                                            {"1e3", 0},
                                            {"1.2.3s", 0},
                                            {"nan", 0},
                                            {"99999999999999999999d", 0},
                                            {0}});
}

static void
sizes(void **state)
{
    check(ws_size_parse, (const Case[]){{"512M", 512ULL << 20},
                                        {"2GiB", 2ULL << 30},
                                        {"1.5gb", 3ULL << 29},
                                        {"4096", 4096},
                                        {"", 0},
                                        {"0G", 0},
                                        {"-1G", 0},
                                        {"1G1M", 0},
                                        {"2 G", 0},
                                        {"99999999T", 0},
                                        {0}});
}

int
main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(durations), cmocka_unit_test(sizes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
