#include "devcontainer/order.h"
#include "tests/unit/scratch.h"
#include "workspaced/core/checkpoints.h"
#include "workspaced/core/layers.h"

static WsCatalog *
open_catalog(void)
{
    g_setenv("WORKSPACED_HOME", ".", TRUE);
    WsCatalog *catalog = ws_catalog_open("catalog.db", NULL);
    assert_non_null(catalog);
    return catalog;
}

static WsRecord *
record_new(const char *id, const char *name)
{
    WsRecord *record = g_new0(WsRecord, 1);
    record->id = g_strdup(id);
    record->name = g_strdup(name);
    record->order = g_new0(WsOrder, 1);
    record->order->source = g_strdup("/caf\xe9'); DROP TABLE workspaces; --");
    record->plan = ws_plan_from_order(record->order, NULL);
    record->state = WS_STATE_FAILED;
    record->lifecycle.next_hook = WS_HOOK_POST_CREATE;
    return record;
}

static void
add_layer(WsCatalog *catalog, const char *id, const char *parent)
{
    g_autofree char *path = ws_layer_path(id);
    put_file(path, "");
    assert_true(parent != NULL ? ws_layer_add(catalog, id, parent, NULL)
                               : ws_layer_add_image(catalog, id, "image-commit", 1, NULL));
}

static void
assert_layer_files(const char *expected)
{
    g_autoptr(GString) present = g_string_new(NULL);
    for (char id[] = "a"; id[0] <= 'z'; id[0]++) {
        g_autofree char *path = ws_layer_path(id);
        g_string_append(present, g_file_test(path, G_FILE_TEST_EXISTS) ? id : "");
    }
    assert_string_equal(present->str, expected);
}

static void
a_record_comes_back_and_its_name_is_its_own(void **state)
{
    g_autoptr(WsCatalog) catalog = open_catalog();
    g_autoptr(WsRecord) saved = record_new("1", "app");
    assert_true(ws_record_save(catalog, saved, NULL));
    g_autoptr(WsRecord) found = ws_record_find(catalog, "app", NULL);
    assert_non_null(found);
    assert_string_equal(found->order->source, saved->order->source);
    assert_int_equal(found->state, WS_STATE_FAILED);
    assert_int_equal(found->lifecycle.next_hook, WS_HOOK_POST_CREATE);

    g_autoptr(WsRecord) rival = record_new("2", "app");
    g_autoptr(GError) error = NULL;
    assert_false(ws_record_save(catalog, rival, &error));
    assert_error(error, WS_ERROR_CONFLICT, "name");
}

static void
a_change_that_is_not_committed_is_undone(void **state)
{
    g_autoptr(WsCatalog) catalog = open_catalog();
    g_autoptr(WsRecord) record = record_new("1", "app");
    WsCatalogChange *change = ws_catalog_begin(catalog, NULL);
    assert_true(ws_record_save(catalog, record, NULL));
    ws_catalog_change_free(change);
    assert_null(ws_record_find(catalog, "app", NULL));
}

/* The image a; on it b, with the checkpoint c and the top d; e, on which nothing rests; and z, a
 * file with no row. */
static void
a_layer_goes_only_when_nothing_rests_on_it(void **state)
{
    g_autoptr(WsCatalog) catalog = open_catalog();
    static const char *const layers[][2] = {
        {"a", NULL}, {"b", "a"}, {"c", "b"}, {"d", "b"}, {"e", "c"}};
    for (gsize i = 0; i < G_N_ELEMENTS(layers); i++)
        add_layer(catalog, layers[i][0], layers[i][1]);
    put_file("layers/z", "");
    g_autoptr(WsRecord) record = record_new("1", "app");
    record->top_layer = g_strdup("d");
    assert_true(ws_record_save(catalog, record, NULL));
    assert_true(ws_checkpoint_add(catalog, record, "c", &(WsLabel){.message = ""}, 0, NULL));

    assert_true(ws_layer_set_commit(catalog, "b", "commit-b", NULL));
    g_autoptr(WsChain) chain = ws_chain_load(catalog, "d", NULL);
    assert_int_equal(chain->paths->len, 3);
    assert_int_equal(chain->known_depth, 2);
    assert_string_equal(chain->known_commit, "commit-b");

    assert_true(ws_layers_collect(catalog, NULL, NULL));
    assert_layer_files("abcdz");
    assert_true(ws_layers_sweep(catalog, NULL));
    assert_layer_files("abcd");
    assert_true(ws_record_delete(catalog, "1", NULL) && ws_layers_collect(catalog, NULL, NULL));
    assert_layer_files("abd");
    g_clear_pointer(&chain, ws_chain_free);
    assert_true(ws_layers_collect(catalog, NULL, NULL));
    assert_layer_files("a");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_record_comes_back_and_its_name_is_its_own),
        scratch_test(a_change_that_is_not_committed_is_undone),
        scratch_test(a_layer_goes_only_when_nothing_rests_on_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
