#include "tests/unit/devcontainer/plans.h"

static WsPlan *
full_plan(void)
{
    return plan_with(
        "{'image': 'a', 'odd': [1.50, null, '${env:BYTES}'], 'remoteUser': 'dev',"
        " 'containerEnv': {'C': '\ufffd80'}, 'remoteEnv': {'A': null, 'R': '${containerEnv:A}'},"
        " 'onCreateCommand': {'x': 'one', 'y': ['two', '${env:BYTES}']}}",
        (WsPlanInput){.local_env = LIST("BYTES=\xff"), .env = LIST("E=\n")});
}

static void
a_stored_plan_is_complete_before_and_after_its_image(void **state)
{
    g_autoptr(WsPlan) made = full_plan();
    g_autoptr(WsPlan) sent = store_and_load(made);
    const char *label = "{\"postStartCommand\": [\"${env:BYTES}\", \"${localWorkspaceFolder}\"]}";
    assert_true(ws_plan_apply_image(
        sent, &(WsImageFacts){.user = "user", .env = LIST("A=a"), .metadata = label}, NULL));

    g_autoptr(WsPlan) plan = store_and_load(sent);
    assert_string_equal(plan->image, "a");
    assert_string_equal(plan->container_user, "user");
    assert_string_equal(plan->remote_user, "dev");
    assert_hook(plan, WS_HOOK_ON_CREATE, "x: /bin/sh|-c|one & y: two|\xff");
    assert_hook(plan, WS_HOOK_POST_START, "\xff|/home/me/app");
    assert_environment(plan, NULL, "C=\ufffd80 R=a E=\n");
    assert_warnings(plan, LIST("c.json:1:16: 'odd'"));
    assert_false(ws_plan_apply_image(plan, &(WsImageFacts){0}, NULL));
}

/* This text is in users' catalogs and commits, so it must go on being read. */
static const char format_1[] =
    "{'version':1,'image':'a','source_target':'/src','workspace_folder':'/src/a',"
    "'container_user':'root','remote_user':'dev','local_folder':'/a','folder_name':'a','id':'0',"
    "'image_env':['A=1'],'container_env':['B=2'],'remote_env':['A'],'caller_env':['C=3'],"
    "'local_env':[],'has_image':true,'hooks':{'initializeCommand':[],"
    "'onCreateCommand':[[{'label':null,'argv':['make']}]],'updateContentCommand':[],"
    "'postCreateCommand':[],'postStartCommand':[],'postAttachCommand':[]},"
    "'configuration':{},'warnings':[]}";

static WsPlan *
load_changed(const char *from, const char *to, GError **error)
{
    g_autoptr(GString) text = g_string_new(format_1);
    assert_int_equal(g_string_replace(text, from, to, 1), 1);
    return ws_plan_from_json(g_strdelimit(text->str, "'", '"'), error);
}

static void
format_1_is_read(void **state)
{
    g_autoptr(WsPlan) plan = load_changed("{", "{", NULL);
    assert_non_null(plan);
    assert_string_equal(plan->workspace_folder, "/src/a");
    assert_hook(plan, WS_HOOK_ON_CREATE, "make");
    assert_environment(plan, NULL, "B=2 C=3");
    assert_int_equal(plan->probe, WS_PROBE_NONE);
    assert_int_equal(plan->wait_for, WS_HOOK_POST_START);
    assert_mounted(plan, "");
    assert_items(plan->command, "");
    ws_plan_free(store_and_load(plan));
}

static void
a_later_format_is_unsupported(void **state)
{
    g_autoptr(GError) error = NULL;
    assert_null(load_changed("1,'image':'a'", "3,'image':{}", &error));
    assert_error(error, WS_ERROR_UNSUPPORTED, "format 3");
}

static void
damage_is_reported(void **state)
{
    static const char *const changes[][2] = {
        {"'warnings':[]}", ""},
        {"'version':1,", ""},
        {"'image':'a',", ""},
        {"'/src'", "'/proc'"},
        {"'/src/a'", "'/src/../a'"},
        {"'dev'", "null"},
        {"['A=1']", "[1]"},
        {"'local_env':[],", ""},
        {"['make']", "[]"},
        {"['make']", "'make'"},
        {"[[{", "[1,[{"},
        {"'postStartCommand':[],", ""},
        {"'configuration':{}", "'configuration':[]"},
        {"{", "{'probe':9,"},
        {"{", "{'features':[{}],"},
        {"{", "{'compose':{},"},
        {"{", "{'build':{'dockerfile':'../D','context':'.','args':[],'options':[]},"},
        {"{", "{'build':{'context':'.','args':[],'options':[]},"},
        {"{", "{'mounts':[{'kind':'bind','place':'a/../..','target':'/a'}],"},
        {"{", "{'mounts':[{'kind':'system','place':'/etc','target':'/a'}],"},
        {"{", "{'mounts':[{'kind':'tmpfs','target':'/'}],"},
        {"{", "{'mounts':[{'kind':'odd','target':'/a'}],"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(changes); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(load_changed(changes[i][0], changes[i][1], &error));
        assert_error(error, WS_ERROR_CORRUPT, "the stored plan is damaged: ");
    }
}

static void
the_description_is_the_file_with_its_variables_expanded(void **state)
{
    g_autoptr(WsPlan) plan =
        plan_of("{'customizations': {'a': {'${devcontainerId}': ['${localWorkspaceFolder}', 1]}},"
                " /* b */ 'remoteEnv': {'C': '${containerEnv:C}'}}");
    g_autoptr(json_object) description = ws_plan_describe(plan);
    g_autofree char *actual = ws_json_format(description, FALSE);
    g_autofree char *expected = requote(
        "{'image':'base','workspaceFolder':'/workspaces/app','compose':null,'docker':false,"
        "'forward_ports':[],'refusal':null,'build':null,'features':[],'mounts':[],'configuration':{"
        "'customizations':{'a':{'${devcontainerId}':['/home/me/app',1]}},"
        "'remoteEnv':{'C':'${containerEnv:C}'}},'warnings':[]}");
    assert_string_equal(actual, expected);
}

static void
deprecated_settings_move_to_vscode(void **state)
{
    g_autoptr(WsPlan) plan = plan_of(
        "{'extensions': ['old'], 'settings': {'a': 'old', 'b': 'old'}, 'devPort': 1,"
        " 'customizations': {'vscode': {'extensions': ['new'], 'settings': {'a': 'new'}}}}");
    g_autofree char *actual = ws_json_format(plan->configuration, FALSE);
    g_autofree char *expected = requote("{'customizations':{'vscode':{'extensions':['new','old'],"
                                        "'settings':{'a':'new','b':'old'},'devPort':1}}}");
    assert_string_equal(actual, expected);
}

static void
builds_features_and_mounts_are_stored(void **state)
{
    g_autoptr(WsPlan) made = plan_with(
        "{'build': {'dockerfile': 'a/D', 'args': {'A': 'a'}}, 'features': {'./f': {'b': true}},"
        " 'mounts': ['type=tmpfs,target=/t,ro'], 'hostRequirements': {'memory': '8gb'}}",
        (WsPlanInput){0});
    g_autoptr(WsPlan) plan = store_and_load(made);
    assert_null(plan->image);
    assert_string_equal(plan->build->dockerfile, "a/D");
    assert_items(plan->build->args, "A=a");
    assert_items(((WsFeatureRequest *)plan->features->pdata[0])->options, "b=true");
    assert_mounted(plan, "tmpfs::/t:ro");
    assert_int_equal(plan->memory, 8ULL << 30);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stored_plan_is_complete_before_and_after_its_image),
        cmocka_unit_test(format_1_is_read),
        cmocka_unit_test(a_later_format_is_unsupported),
        cmocka_unit_test(damage_is_reported),
        cmocka_unit_test(the_description_is_the_file_with_its_variables_expanded),
        cmocka_unit_test(deprecated_settings_move_to_vscode),
        cmocka_unit_test(builds_features_and_mounts_are_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
