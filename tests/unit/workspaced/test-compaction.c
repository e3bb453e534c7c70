#include "tests/unit/unit.h"
#include "workspaced/core/compaction.h"

#define SEALS 20000
#define LARGE 1000000

typedef struct {
    GArray *sizes;
    guint known_depth;
    guint64 copied;
} Chain;

static void
merge(Chain *chain)
{
    guint count = chain->sizes->len;
    guint start = 0;
    guint end = 0;
    ws_compaction_choose((const guint64 *)chain->sizes->data, count, chain->known_depth, &start,
                         &end);
    assert_true(start >= 1 && start + 1 < end);
    /* Nothing that may be written is merged, and the known commit is not lost. */
    assert_true(end == chain->known_depth || (start >= chain->known_depth && end <= count - 2));
    guint64 total = 0;
    for (guint i = start; i < end; i++)
        total += g_array_index(chain->sizes, guint64, i);
    g_array_remove_range(chain->sizes, start, end - start);
    g_array_insert_val(chain->sizes, start, total);
    chain->known_depth = end == chain->known_depth ? start + 1 : chain->known_depth;
    chain->copied += total;
}

/* Each seal has its commit at once with a chance of @percent_committed. */
static void
assert_bounded(guint32 seed, int percent_committed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GArray) sizes = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(guint64)), 2);
    Chain chain = {sizes, 1, 0};
    guint64 written = 0;
    for (int i = 0; i < SEALS; i++) {
        guint64 size =
            g_rand_int_range(random, 0, 500) == 0 ? LARGE : g_rand_int_range(random, 1, 99);
        g_array_insert_val(sizes, sizes->len - 1, size);
        written += size;
        if (g_rand_int_range(random, 0, 100) < percent_committed)
            chain.known_depth = sizes->len - 1;
        if (sizes->len >= WS_DEPTH_WANTED)
            merge(&chain);
        assert_true(sizes->len < WS_DEPTH_WANTED);
    }
    assert_true(chain.copied < 20 * written);
}

static void
a_chain_stays_short_and_no_byte_is_copied_often(void **state)
{
    static const int percents[] = {100, 90, 30, 3, 0};
    for (guint32 seed = 0; seed < 20; seed++)
        assert_bounded(seed, percents[seed % G_N_ELEMENTS(percents)]);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_stays_short_and_no_byte_is_copied_often)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
