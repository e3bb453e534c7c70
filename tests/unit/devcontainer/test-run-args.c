#include "tests/unit/devcontainer/plans.h"
#include "tests/unit/scratch.h"

static WsPlan *
plan_running(const char *items)
{
    g_autofree char *config = g_strdup_printf(
        "{'runArgs': [%s], 'containerUser': 'config', 'containerEnv': {'C': 'config'}}", items);
    return plan_with(config, (WsPlanInput){.image = "a", .local_env = LIST("HOME=/home/me")});
}

static void
flags_are_read_in_every_form(void **state)
{
    static const char *const forms[] = {
        "'--user', 'dev'",
        "'--user=dev'",
        "'-u', 'dev'",
        "'-udev'",
        "'-u=dev'",
        "'-u dev'",
        "'-itu', 'dev'",
        "'-u', 'a', '--init', '--name', '-u', '-u', 'dev'",
        "'${env:A:-u}', 'dev'",
    };
    for (gsize i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autoptr(WsPlan) plan = plan_running(forms[i]);
        assert_string_equal(plan->container_user, "dev");
    }
}

static void
flags_are_honoured(void **state)
{
    g_autoptr(WsPlan) plan = plan_running(
        "'-e', 'C=code --wait', '--env=HOME', '-w', '/srv', '-p', '81:80', '--publish', '3000',"
        " '--add-host=DB:127.0.0.1', '--add-host', 'host.docker.internal=host-gateway',"
        " '--sysctl', 'net.ipv6.conf.all.disable_ipv6=0', '--tmpfs', '/t:size=1m',"
        " '--volume=cache:/a', '-v', '${localWorkspaceFolder}/b:/b:z,ro', '-v', '/c',"
        " '--volume=/dev:/dev', '-v', '${localEnv:HOME:/x}/app:/e', '--mount', 'src=f,dst=/f'");
    assert_environment(plan, NULL, "C=code --wait HOME=/home/me");
    assert_string_equal(plan->command_folder, "/srv");
    assert_items(plan->published, "81=80|3000=3000");
    assert_items(plan->hosts, "db=127.0.0.1|host.docker.internal=" WS_HOST_GATEWAY);
    assert_items(plan->sysctls, "net.ipv6.conf.all.disable_ipv6=0");
    assert_mounted(plan,
                   "volume:cache:/a bind:_source/b:/b:ro volume:_unnamed-#:/c system:/dev:/dev "
                   "bind:_source:/e volume:f:/f tmpfs::/t");
    assert_warnings(plan, NULL);
}

static void
what_a_vm_satisfies_passes_in_silence(void **state)
{
    g_autoptr(WsPlan) plan = plan_running(
        "'--cap-add=SYS_PTRACE', '--cap-add', 'ALL', '--security-opt', 'seccomp=unconfined',"
        " '--security-opt=label=disable', '--privileged', '--net=host', '--network', 'host',"
        " '--device-cgroup-rule=a 189:* rmw', '--ipc=host', '--userns=keep-id', '--init=true',"
        " '--platform', 'linux/amd64', '--shm-size', '1g', '--device=/dev/fuse', '-it', '',"
        " '--read-only=false'");
    assert_warnings(plan, NULL);
}

static void
the_rest_is_skipped_with_a_warning(void **state)
{
    static const char *const cases[][2] = {
        {"'--gpus', 'all'", "--gpus was skipped"},
        {"'--platform=linux/arm64'", "--platform was skipped"},
        {"'--network=none'", "--network was skipped"},
        {"'--device', '/dev/fused'", "--device was skipped"},
        {"'--cap-drop=ALL'", "--cap-drop was skipped"},
        {"'--security-opt', 'seccomp=a.json'", "the security option seccomp=a.json was skipped"},
        {"'--add-host=a:::1'", "no IPv4 address"},
        {"'--blkio-weight', '10'", "\"--blkio-weight\" is not a known flag"},
        {"'-x'", "\"-x\" is not a known flag"},
        {"'-e', 'TOKEN'", "use --env TOKEN"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *items = g_strconcat(cases[i][0], ", '-u', 'dev'", NULL);
        g_autoptr(WsPlan) plan = plan_running(items);
        assert_warnings(plan, LIST("c.json:1:"));
        assert_contains((char *)plan->warnings->pdata[0], cases[i][1]);
        assert_string_equal(plan->container_user, "dev");
        assert_environment(plan, NULL, "C=config");
    }
    g_autoptr(WsPlan) plan = plan_running("'-u', '${env:UID}:${env:GID}'");
    assert_string_equal(plan->container_user, "config");
}

static void
mistakes_have_a_place(void **state)
{
    static const char *const cases[][2] = {
        {"'-u'", "14: -u in 'runArgs' needs a value"},
        {"'-e', '=a'", "20: --env takes"},
        {"'-w', 'a'", "20: --workdir must be"},
        {"'-p', '0'", "20: a port to publish"},
        {"'-v', 'a:b'", "20: the target of a mount"},
        {"'--add-host=a'", "14: --add-host takes"},
        {"'--add-host=a b:127.0.0.1'", "14: --add-host takes"},
        {"'--sysctl=../a=1'", "14: --sysctl takes"},
        {"'--pids-limit=many'", "14: --pids-limit takes"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *config = g_strdup_printf("{'runArgs': [%s]}", cases[i][0]);
        g_autofree char *start = g_strconcat("c.json:1:", cases[i][1], NULL);
        assert_refused(config, WS_ERROR_INVALID, start);
    }
}

static gboolean
apply_files(WsPlan *plan, GError **error)
{
    g_autoptr(WsFiles) files = ws_files_of_folder("app", NULL);
    assert_non_null(files);
    return ws_plan_apply_files(plan, files, error);
}

static void
relative_path_in_run_args(void **state)
{
    put_file("app/cfg/dev.env", "A=1");
    put_file("app/.devcontainer/cfg/dev.env", "A=beside the config");
    put_file("cfg/dev.env", "A=in the current folder");
    g_autoptr(WsPlan) plan = plan_with("{'runArgs': ['--env-file', 'cfg/dev.env']}",
                                       (WsPlanInput){.config_path = ".devcontainer/c.json"});
    assert_true(apply_files(plan, NULL));
    assert_environment(plan, NULL, "A=1");
}

static void
env_files_are_read_as_docker_does(void **state)
{
    put_file("app/one", "\xef\xbb\xbf"
                        "A='a' # b\r\n\r\n  # note\r\n\tB=one\r\nC=one\r\nHOME\r\n"
                        "TOKEN\r\nexport D=hunter2\r\n=\r\n");
    put_file("app/two", "B=${localEnv:HOME}=\n");
    g_autoptr(WsPlan) plan =
        plan_running("'--env-file=one', '--env-file=${localWorkspaceFolder}/two',"
                     " '--env-file=gone'");
    assert_true(apply_files(plan, NULL));
    assert_environment(plan, NULL, "A='a' # b B=${localEnv:HOME}= C=config HOME=/home/me");
    assert_warnings(plan, LIST("one:7:1: TOKEN is left unset; to pass it in, use --env TOKEN",
                               "one:8:1: this line is not NAME=VALUE", "one:9:1: this line",
                               "--env-file gone was skipped"));
}

static void
an_env_file_is_neither_outside_nor_huge(void **state)
{
    g_autofree char *lines = repeat("A=1\n", 50000);
    put_file("app/half", lines);
    put_file("private", "A=1");
    put_link("app/link", "../private");
    g_autoptr(WsPlan) linked = plan_running("'--env-file=link'");
    g_autoptr(GError) denial = NULL;
    assert_false(apply_files(linked, &denial));
    assert_error(denial, WS_ERROR_DENIED, "--env-file");

    g_autoptr(WsPlan) huge = plan_running("'--env-file=half', '--env-file=half'");
    g_autoptr(GError) error = NULL;
    assert_false(apply_files(huge, &error));
    assert_error(error, WS_ERROR_INVALID, "larger than 256 KiB");
}

static void
a_later_plan_takes_the_same_files_from_an_earlier(void **state)
{
    put_file("app/one", "A=1");
    g_autoptr(WsPlan) made = plan_running("'--env-file=one'");
    assert_true(apply_files(made, NULL));
    g_autoptr(WsPlan) earlier = store_and_load(made);
    g_autoptr(WsPlan) same = plan_running("'--env-file=one', '-eC=new'");
    assert_true(ws_plan_apply_earlier(same, earlier, NULL));
    assert_environment(same, NULL, "A=1 C=new");

    g_autoptr(WsPlan) other = plan_running("'--env-file=two'");
    g_autoptr(GError) error = NULL;
    assert_false(ws_plan_apply_earlier(other, earlier, &error));
    assert_error(error, WS_ERROR_CONFLICT, "workspace rebuild");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_are_read_in_every_form),
        cmocka_unit_test(flags_are_honoured),
        cmocka_unit_test(what_a_vm_satisfies_passes_in_silence),
        cmocka_unit_test(the_rest_is_skipped_with_a_warning),
        cmocka_unit_test(mistakes_have_a_place),
        scratch_test(relative_path_in_run_args),
        scratch_test(env_files_are_read_as_docker_does),
        scratch_test(an_env_file_is_neither_outside_nor_huge),
        scratch_test(a_later_plan_takes_the_same_files_from_an_earlier),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
