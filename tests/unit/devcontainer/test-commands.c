#include "tests/unit/devcontainer/plans.h"

static void
each_form_becomes_one_step(void **state)
{
    g_autoptr(WsPlan) plan = plan_of("{'onCreateCommand': 'mkdir a\\\\ b && ls',"
                                     " 'updateContentCommand': ['mkdir', '/tmp/$c d', ''],"
                                     " 'postCreateCommand': {'z': 'one', 'a': ['two', '2']},"
                                     " 'postStartCommand': 'start', 'postAttachCommand': ['go']}");
    assert_hook(plan, WS_HOOK_INITIALIZE, "");
    assert_hook(plan, WS_HOOK_ON_CREATE, "/bin/sh|-c|mkdir a\\ b && ls");
    assert_hook(plan, WS_HOOK_UPDATE_CONTENT, "mkdir|/tmp/$c d|");
    assert_hook(plan, WS_HOOK_POST_CREATE, "z: /bin/sh|-c|one & a: two|2");
    assert_hook(plan, WS_HOOK_POST_START, "/bin/sh|-c|start");
    assert_hook(plan, WS_HOOK_POST_ATTACH, "go");
}

static void
empty_commands_are_skipped(void **state)
{
    g_autoptr(WsPlan) plan = plan_of("{'onCreateCommand': '${env:NOPE}', 'postStartCommand': [],"
                                     " 'updateContentCommand': {'a': '', 'b': [], 'c': null},"
                                     " 'postCreateCommand': {'a': '', 'b': ['b']}}");
    assert_hook(plan, WS_HOOK_ON_CREATE, "");
    assert_hook(plan, WS_HOOK_UPDATE_CONTENT, "");
    assert_hook(plan, WS_HOOK_POST_CREATE, "b: b");
    assert_hook(plan, WS_HOOK_POST_START, "");
}

static void
malformed_commands_are_refused(void **state)
{
    assert_refused("{'onCreateCommand': ['sleep', 1]}", WS_ERROR_INVALID,
                   "c.json:1:31: each word of a command in 'onCreateCommand' must be a string");
    assert_refused("{'onCreateCommand': {'a': {'b': 'c'}}}", WS_ERROR_INVALID,
                   "c.json:1:27: 'onCreateCommand.a' must be a string or an array");
    assert_refused("{'onCreateCommand': ['', 'a']}", WS_ERROR_INVALID,
                   "c.json:1:21: a command in 'onCreateCommand' names no program");
}

static void
the_host_command_needs_a_grant(void **state)
{
    const char *config = "{'initializeCommand': 'touch a', 'image': 'a'}";
    g_autoptr(WsPlan) withheld = plan_of(config);
    assert_hook(withheld, WS_HOOK_INITIALIZE, "");
    assert_warnings(withheld, LIST("c.json:1:2: 'initializeCommand' is skipped, as it would run on "
                                   "this host; to run it, use --run-initialize"));

    g_autoptr(WsPlan) granted = plan_with(config, (WsPlanInput){.run_initialize = TRUE});
    assert_hook(granted, WS_HOOK_INITIALIZE, "/bin/sh|-c|touch a");
    assert_warnings(granted, NULL);
}

static void
command_split_into_words(void **state)
{
    g_autoptr(WsPlan) plan = plan_of("{'postCreateCommand': 'mkdir \\u0027/tmp/a b\\u0027',"
                                     " 'postStartCommand': ['mkdir', '/tmp/$c d']}");
    assert_hook(plan, WS_HOOK_POST_CREATE, "/bin/sh|-c|mkdir '/tmp/a b'");
    assert_hook(plan, WS_HOOK_POST_START, "mkdir|/tmp/$c d");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_becomes_one_step),
        cmocka_unit_test(empty_commands_are_skipped),
        cmocka_unit_test(malformed_commands_are_refused),
        cmocka_unit_test(the_host_command_needs_a_grant),
        cmocka_unit_test(command_split_into_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
