/* Several Features: what they depend on, their order, the lockfile and the label. */
#include "devcontainer/feature-image.h"
#include "tests/unit/devcontainer/plans.h"

#define R "r.test/f/"
#define LOCKED "sha256:1111111111111111111111111111111111111111111111111111111111111111"
#define OTHER "sha256:2222222222222222222222222222222222222222222222222222222222222222"

typedef struct {
    const char *features; /* as in a config */

    /* Pairs of a name and its devcontainer-feature.json. Any other Feature has an empty one. */
    const char *const *files;
    const char *const *order;
    const char *lock;
} Case;

/* All tags of a name have the same content but :2, and only a registry can be asked for a digest.
 */
static WsFeature *
load(const WsFeatureReference *reference, const char *digest, gconstpointer data, GError **error)
{
    const char *json = "{}";
    for (const char *const *file = ((const Case *)data)->files; file && *file; file += 2)
        json = g_str_equal(*file, reference->name) ? file[1] : json;
    g_autofree char *text = requote(json);
    g_autofree char *content =
        g_strconcat(text, reference->kind == WS_FEATURE_LOCAL ? "" : reference->name,
                    g_strcmp0(reference->tag, "2") == 0 ? "2" : "", NULL);
    g_autofree char *hex = g_compute_checksum_for_string(G_CHECKSUM_SHA256, content, -1);
    g_autofree char *own = g_strconcat("sha256:", hex, NULL);
    gboolean is_chosen = digest != NULL && reference->kind == WS_FEATURE_OCI;
    return ws_feature_parse(reference->name, text, is_chosen ? digest : own, error);
}

static WsFeatureSet *
resolve(const Case *given, GError **error)
{
    g_autofree char *json = g_strdup_printf("{'dependsOn': %s}", given->features);
    g_autoptr(WsFeature) config = ws_feature_parse("c", g_strdelimit(json, "'", '"'), "", NULL);
    assert_non_null(config);
    g_autofree char *lock_text = requote(given->lock);
    g_autoptr(WsFeatureLock) lock = lock_text ? ws_feature_lock_parse("l", lock_text, error) : NULL;
    WsFeatureQuery query = {config->depends_on, given->order, "c.json", lock, load, given};
    return lock_text != NULL && lock == NULL ? NULL : ws_feature_set_resolve(&query, error);
}

static WsFeatureSet *
set_of(const Case *given)
{
    g_autoptr(GError) error = NULL;
    WsFeatureSet *set = resolve(given, &error);
    assert_no_error(error);
    assert_non_null(set);
    return set;
}

/* In @expected, options follow a Feature after commas. */
static void
assert_order(const Case *given, const char *expected)
{
    g_autoptr(WsFeatureSet) set = set_of(given);
    g_autoptr(GString) actual = g_string_new(NULL);
    for (guint i = 0; i < set->steps->len; i++) {
        const WsFeatureStep *step = set->steps->pdata[i];
        g_string_append_printf(actual, "%s%s", i > 0 ? " " : "", step->reference->text);
        for (GStrv option = step->options; *option != NULL; option++)
            g_string_append_printf(actual, ",%s", *option);
    }
    assert_string_equal(actual->str, expected);
}

static void
assert_fails(const Case *given, WsErrorCode code, const char *part)
{
    g_autoptr(GError) error = NULL;
    assert_null(resolve(given, &error));
    assert_error(error, code, part);
}

static void
alphabetical_install_order(void **state)
{
    assert_order(&(Case){.features = "{'./a': {}, './z': {}}",
                         .files = LIST("./a", "{'installsAfter': ['./z']}")},
                 "./z ./a");
}

static void
a_round_is_sorted_by_name_tag_and_options(void **state)
{
    assert_order(&(Case){.features = "{'" R "a': {}, '" R "a:2': {}, './B': {}, './a': {}}"},
                 "./a ./B " R "a:2 " R "a");
    assert_order(&(Case){.features = "{'./a1': {}, './a-b': {}, './a_b': {}}"}, "./a_b ./a-b ./a1");
    assert_order(&(Case){.features = "{'./a': {'y': 1, 'x': 1}, './a/': {'x1': 0}, './a//': "
                                     "{'x': 2}, './a/.': {'x': 1}}"},
                 "./a/.,x=1 ./a//,x=2 ./a/,x1=0 ./a,x=1,y=1");
    assert_order(
        &(Case){.features = "{'./a': {}, './b': {}, './c': {}, './z': {}}",
                .files = LIST("./b", "{'installsAfter': ['./a', './absent', '?', './b']}")},
        "./a ./c ./z ./b");
}

static void
a_dependency_is_installed_once_for_each_set_of_options(void **state)
{
    assert_order(&(Case){.features = "{'./a': {}, '" R "c:1': {'x': 1, 'y': 2}}",
                         .files = LIST("./a", "{'dependsOn': {'" R "b': '3'}}", R "b",
                                       "{'dependsOn': {'" R "c:1.0': {'y': 2, 'x': 1},"
                                       " '" R "c:1': true}}")},
                 R "c:1 " R "c:1.0,x=1,y=2 " R "b,version=3 ./a");
}

static void
installs_after_knows_former_ids(void **state)
{
    assert_order(&(Case){.features = "{'" R "a': {}, '" R "b': {}, '" R "new:1': {}}",
                         .files = LIST(R "a", "{'installsAfter': ['r.test/f/old']}", R "b",
                                       "{'installsAfter': ['other.test/f/old']}", R "new",
                                       "{'id': 'new', 'legacyIds': ['old']}")},
                 R "b " R "new:1 " R "a");
}

static void
the_override_never_beats_a_dependency(void **state)
{
    Case given = {.features = "{'./a': {}, './b': {}, './c': {}, '" R "d:1': {}}",
                  .files = LIST("./c", "{'dependsOn': {'./b': {}}}"),
                  .order = LIST("./c", "r.test/f/d", "./typo", "docker-in-docker")};
    assert_order(&given, R "d:1 ./a ./b ./c");
    g_autoptr(WsFeatureSet) set = set_of(&given);
    assert_int_equal(set->warnings->len, 1);
    assert_true(g_str_has_suffix(set->warnings->pdata[0], "among the Features: ./typo"));
}

static void
old_ids_become_options_of_their_successors(void **state)
{
    assert_order(&(Case){.features = "{'maven': '3', 'java': '17', 'gradle': {}}"},
                 "java,installGradle=true,installMaven=true,version=17");
    assert_order(&(Case){.features = "{'gradle': {}, 'maven': '3', 'jupyterlab': {}}"},
                 "gradle,installGradle=true,installMaven=true jupyterlab,installJupyterlab=true");
}

static void
a_cycle_is_named_without_its_bystanders(void **state)
{
    assert_fails(
        &(Case){.features = "{'./a': {}}",
                .files = LIST("./a", "{'dependsOn': {'./b': {}}}", "./b",
                              "{'dependsOn': {'./c': {}}}", "./c", "{'installsAfter': ['./b']}")},
        WS_ERROR_INVALID, ": ./b depends on ./c, which installs after ./b;");
    assert_fails(
        &(Case){.features = "{'./a': {}}", .files = LIST("./a", "{'dependsOn': {'./a': {}}}")},
        WS_ERROR_INVALID, ": ./a depends on ./a;");
}

static void
a_mistake_in_a_dependency_has_its_place(void **state)
{
    assert_fails(
        &(Case){.features = "{'./a': {}}", .files = LIST("./a", "{'dependsOn': {'../b': {}}}")},
        WS_ERROR_INVALID, "./a:1:16: \"../b\" cannot name a Feature");
}

static void
dependencies_are_capped(void **state)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    for (guint i = 1; i <= WS_MAX_FEATURES; i++) {
        g_ptr_array_add(files, g_strdup_printf("./%u", i));
        g_ptr_array_add(files, g_strdup_printf("{'dependsOn': {'./%u': {}}}", i + 1));
    }
    Case given = {.features = "{'./2': {}}", .files = (const char *const *)files->pdata};
    g_autoptr(WsFeatureSet) most = set_of(&given);
    assert_int_equal(most->steps->len, WS_MAX_FEATURES);
    given.features = "{'./1': {}}";
    assert_fails(&given, WS_ERROR_INVALID, "more than 100 Features");
    given.features = "{'./2': {}, './2/': {'again': true}}";
    assert_fails(&given, WS_ERROR_INVALID, "more than 100 Features");
}

static void
the_lockfile_chooses_the_digest(void **state)
{
    g_autoptr(WsFeatureSet) set =
        set_of(&(Case){.features = "{'./a': {}, '" R "new': {}}",
                       .files = LIST("./a", "{'dependsOn': {'" R "B:1': {}}}"),
                       .lock = "{'features': {'" R "b:1': {'resolved': '" R "b@" LOCKED
                               "', 'integrity': '" LOCKED "'}}}"});
    assert_string_equal(((const WsFeatureStep *)set->steps->pdata[0])->feature->digest, LOCKED);
    assert_int_equal(set->warnings->len, 1);
    assert_contains((const char *)set->warnings->pdata[0], R "new is not in l");
    ws_feature_set_free(set_of(&(Case){.features = "{'./a': {}}", .lock = "\n"}));
}

static void
what_differs_from_the_lockfile_is_refused(void **state)
{
    static const struct {
        const char *reference;
        const char *entry;
        WsErrorCode code;
        const char *part;
    } cases[] = {
        {"https://r.test/A.tgz", "{'integrity': '" LOCKED "'}", WS_ERROR_CORRUPT, "l has " LOCKED},
        {R "a@" OTHER, "{'integrity': '" LOCKED "'}", WS_ERROR_CORRUPT, "its digest is " OTHER},
        {R "a", "{'resolved': 'a@" OTHER "', 'integrity': '" LOCKED "'}", WS_ERROR_INVALID,
         "l:1:42: \"resolved\" and \"integrity\""},
        {R "a", "{'integrity': 'sha256:../../x'}", WS_ERROR_INVALID, "l:1:43: the \"integrity\""},
        {R "a", "[1]", WS_ERROR_INVALID, "l:1:29: the \"integrity\""},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *features = g_strdup_printf("{'%s': {}}", cases[i].reference);
        g_autofree char *lock =
            g_strdup_printf("{'features': {'%s': %s}}", cases[i].reference, cases[i].entry);
        assert_fails(&(Case){.features = features, .lock = lock}, cases[i].code, cases[i].part);
    }
}

static void
the_lockfile_is_beside_the_config(void **state)
{
    g_autofree char *inside = ws_feature_lock_path(".devcontainer/devcontainer.json");
    g_autofree char *dotted = ws_feature_lock_path(".devcontainer.json");
    assert_string_equal(inside, ".devcontainer/devcontainer-lock.json");
    assert_string_equal(dotted, ".devcontainer-lock.json");
}

static void
fragments_follow_those_of_the_image(void **state)
{
    static const char *const cases[][2] = {
        {NULL, "["},
        {"[{", "["},
        {"{'init': true}", "[{'init':true},"},
        {"[{'id': 'x'}, {}]", "[{'id':'x'},{},"},
    };
    g_autoptr(WsFeatureSet) set = set_of(&(Case){
        .features = "{'./a': {}}",
        .files = LIST("./a", "{'id': 'a', 'containerEnv': {'A': '1'}, 'remoteUser': 'x',"
                             " 'entrypoint': 'e ${devcontainerId}', 'onCreateCommand': ['c'],"
                             " 'dependsOn': {'ghcr.io/devcontainers/features/docker-in-docker:2':"
                             " {}}}")});
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *base = requote(cases[i][0]);
        g_autofree char *label = ws_feature_set_label(set, base, NULL);
        g_autofree char *expected = g_strconcat(
            cases[i][1], "{'customizations':{'workspaced':{'docker':true}}},",
            "{'id':'./a','entrypoint':'e ${devcontainerId}','onCreateCommand':['c']}]", NULL);
        assert_string_equal(g_strdelimit(label, "\"", '\''), expected);
    }
    assert_int_equal(set->warnings->len, 1);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(alphabetical_install_order),
        cmocka_unit_test(a_round_is_sorted_by_name_tag_and_options),
        cmocka_unit_test(a_dependency_is_installed_once_for_each_set_of_options),
        cmocka_unit_test(installs_after_knows_former_ids),
        cmocka_unit_test(the_override_never_beats_a_dependency),
        cmocka_unit_test(old_ids_become_options_of_their_successors),
        cmocka_unit_test(a_cycle_is_named_without_its_bystanders),
        cmocka_unit_test(a_mistake_in_a_dependency_has_its_place),
        cmocka_unit_test(dependencies_are_capped),
        cmocka_unit_test(the_lockfile_chooses_the_digest),
        cmocka_unit_test(what_differs_from_the_lockfile_is_refused),
        cmocka_unit_test(the_lockfile_is_beside_the_config),
        cmocka_unit_test(fragments_follow_those_of_the_image),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
