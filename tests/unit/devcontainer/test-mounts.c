#include "tests/unit/devcontainer/plans.h"

#include "devcontainer/mount-request.h"
#include "devcontainer/plan-private.h"

#define BIND "type=bind,target=/a,source="
#define SOURCE "${localWorkspaceFolder}"

static WsPlan *
plan_mounting(const char *items)
{
    g_autofree char *config = g_strdup_printf("{'mounts': [%s]}", items);
    return plan_with(config, (WsPlanInput){.image = "a",
                                           .local_env = LIST("HOME=/home/me"),
                                           .copy_in = LIST("/srv/data/", "/home/me/.ssh")});
}

static void
what_is_granted_is_mounted_in_silence(void **state)
{
    static const char *const cases[][2] = {
        {"'source=cache,target=/a/'", "volume:cache:/a"},
        {"{'type': 'volume', 'source': 'a-${localWorkspaceFolderBasename}', 'target': '/a'}",
         "volume:a-app:/a"},
        {"'src=a,dst=/a,volume-subpath=b/c,volume-nocopy,ro=1'", "volume:a/b/c:/a:ro"},
        {"'target=${containerWorkspaceFolder}/b'", "volume:_unnamed-#:/workspaces/app/b"},
        {"'type=tmpfs,destination=/dev/shm,tmpfs-size=1g'", "tmpfs::/dev/shm"},
        {"'" BIND SOURCE "'", "bind:_source:/a"},
        {"'" BIND SOURCE "/b/../c/,consistency=cached'", "bind:_source/c:/a"},
        {"'" BIND "./b'", "bind:_source/b:/a"},
        {"{'type': 'bind', 'source': '/srv/data', 'target': '/a', 'readonly': true}",
         "bind:_copy-0/data:/a:ro"},
        {"'" BIND "${env:HOME}${env:USERPROFILE}/.ssh/config'", "bind:_copy-1/.ssh/config:/a"},
        {"'" BIND "/dev/bus/usb'", "system:/dev/bus/usb:/a"},
        {"'" BIND "/usr/lib/modules,readonly'", "system:/lib/modules:/a:ro"},
        {"'" BIND "/run/docker.sock'", "docker-socket::/a"},
        {"'src=c,dst=/a/b', 'src=d,dst=/a', 'src=e,dst=/a/b/'", "volume:d:/a volume:e:/a/b"},
        {"'type=bind,source=" SOURCE ",target=/workspaces/app'", ""},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(WsPlan) plan = plan_mounting(cases[i][0]);
        assert_mounted(plan, cases[i][1]);
        assert_warnings(plan, NULL);
        ws_plan_free(store_and_load(plan));
    }
}

static void
what_is_not_granted_is_stood_in_for_with_a_warning(void **state)
{
    static const char *const cases[][3] = {
        {"'" BIND "/etc'", "bind:_empty-#:/a", "use --copy-in /etc"},
        {"'" BIND "/srv/data/..'", "bind:_empty-#:/a", "use --copy-in /srv"},
        {"'" BIND "/srv/database,ro'", "bind:_empty-#:/a:ro", "use --copy-in /srv/database"},
        {"'" BIND SOURCE "/../$(b)'", "bind:_empty-#:/a", "use --copy-in '/home/me/$(b)'"},
        {"'" BIND "/dev/../etc'", "bind:_empty-#:/a", "use --copy-in /etc"},
        {"'" BIND SOURCE "/..'", "bind:_source:/a/app", "/a has only the source, at /a/app,"},
        {"'" BIND "/'", "bind:_source:/a/home/me/app", "use --copy-in /"},
        {"'" BIND "${env:A}/${env:B}'", "bind:_empty-#:/a", "the path to mount is not known"},
        {"'src=${env:A}-cache,dst=/a'", "volume:_unnamed-#:/a", "use --env A"},
        {"'${env:A:src=a,dst=/a}'", "volume:a:/a", "use --env A"},
        {"'${env:A}'", "", "use --env A"},
        {"'src=a,dst=/tmp/${env:A}'", "", "a variable in it has no value"},
        {"'src=a,dst=/proc/a'", "", "/proc, /sys and /dev are the VM's"},
        {"'type=npipe,dst=/a'", "", "none of type npipe"},
        {"'src=a,dst=/workspaces/app'", "", "as the source is there"},
        {"'src=a,dst=/a,volume-opt=device=/etc'", "volume:a:/a", "\"volume-opt\" is not an option"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(WsPlan) plan = plan_mounting(cases[i][0]);
        assert_mounted(plan, cases[i][1]);
        assert_int_not_equal(plan->warnings->len, 0);
        assert_contains((char *)plan->warnings->pdata[plan->warnings->len - 1], cases[i][2]);
    }
}

static void
mistakes_have_a_place(void **state)
{
    static const char *const cases[][2] = {
        {"src=a", "the target of a mount must be"},
        {"src=a,dst=b", "the target of a mount must be"},
        {"src=a,dst=/b/..", "the target of a mount must be"},
        {"src=_source,dst=/a", "'_source' cannot name a volume"},
        {"src=a/../..,dst=/a", "'a/../..' cannot name a volume"},
        {"src=a,dst=/a,volume-subpath=../b", "a volume's subpath must be"},
        {"type=bind,dst=/a", "a bind mount needs a path"},
        {"type=bind,src=/a\\nb,dst=/a", "a bind mount needs a path"},
        {"type=bnid,dst=/a", "the type of a mount must be"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *config = g_strdup_printf("{'mounts': ['%s']}", cases[i][0]);
        g_autofree char *start = g_strconcat("c.json:1:13: ", cases[i][1], NULL);
        assert_refused(config, WS_ERROR_INVALID, start);
    }
}

static void
mounts_are_capped(void **state)
{
    g_autoptr(GString) config = g_string_new("{'mounts': [\n");
    for (int i = 0; i <= WS_PLAN_MAX_MOUNTS; i++)
        g_string_append_printf(config, "'dst=/%d',\n", i);
    assert_refused(g_string_append(config, "]}")->str, WS_ERROR_INVALID,
                   "c.json:102:1: there can be 100 mounts at most");

    /* Each part is a legal path, but a plan with both could be stored and not read. */
    g_autofree char *name = repeat("a", 4090);
    g_autofree char *long_one =
        g_strdup_printf("{'mounts': ['src=volume,dst=/a,volume-subpath=%s']}", name);
    assert_refused(long_one, WS_ERROR_INVALID, "c.json:1:13: the source of this mount is too long");
}

static void
the_last_mount_of_a_target_wins(void **state)
{
    g_autoptr(WsPlan) plan = plan_with(
        "{'runArgs': ['-v', 'flag:/c'], 'mounts': ['src=config,dst=/b', 'src=config,dst=/c',"
        " 'src=config,dst=/workspaces/lib']}",
        (WsPlanInput){.image = "a", .repo_names = LIST("lib")});
    apply_label(
        plan, "[{'mounts': ['src=one,dst=/a', 'src=one,dst=/b']}, {'mounts': ['src=two,dst=/a']}]");
    assert_mounted(plan,
                   "volume:two:/a volume:config:/b volume:flag:/c bind:_repo-lib:/workspaces/lib");
}

#define COMPOSE "'dockerComposeFile': 'c.yml', 'service': 'app', 'workspaceFolder': '/w'"

static void
no_portable_read_only_mount(void **state)
{
    static const char *const origins[] = {"'image': 'a'", COMPOSE};
    for (gsize i = 0; i < G_N_ELEMENTS(origins); i++) {
        g_autofree char *config = g_strdup_printf(
            "{%s, 'mounts': ['type=bind,source=" SOURCE "/ref,target=/ref,readonly']}", origins[i]);
        g_autoptr(WsPlan) plan = plan_with(config, (WsPlanInput){0});
        assert_mounted(plan, "bind:_source/ref:/ref:ro");
    }
}

static void
a_service_lies_between_the_image_and_its_label(void **state)
{
    g_autoptr(WsPlan) made = plan_with("{" COMPOSE ", 'mounts': ['src=config,dst=/c'],"
                                       " 'containerEnv': {'D': 'config'}}",
                                       (WsPlanInput){0});
    g_autoptr(GPtrArray) mounts = ws_mounts_new();
    for (const char *const *target = LIST("/a", "/b", "/c", "/w"); *target != NULL; target++)
        ws_mounts_take(mounts, ws_mount_new(WS_MOUNT_BIND, WS_VOLUME_SOURCE, *target, FALSE));
    ws_plan_put_service(made, &(WsServiceSettings){.user = "service",
                                                   .env = LIST("B=service", "C=", "D="),
                                                   .entrypoint = LIST("init"),
                                                   .mounts = mounts});

    g_autoptr(WsPlan) plan = store_and_load(made);
    g_autofree char *label =
        requote("{'mounts': ['src=label,dst=/b'], 'containerEnv': {'C': 'label'}}");
    WsImageFacts image = {
        .user = "image", .env = LIST("A=image", "B="), .metadata = label, .command = LIST("serve")};
    assert_true(ws_plan_apply_image(plan, &image, NULL));
    assert_string_equal(plan->source_target, "/w");
    assert_mounted(plan, "bind:_source:/a volume:label:/b volume:config:/c");
    assert_environment(plan, NULL, "A=image B=service C=label D=config");
    assert_string_equal(plan->container_user, "service");
    assert_items(plan->command, "init");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_granted_is_mounted_in_silence),
        cmocka_unit_test(what_is_not_granted_is_stood_in_for_with_a_warning),
        cmocka_unit_test(mistakes_have_a_place),
        cmocka_unit_test(mounts_are_capped),
        cmocka_unit_test(the_last_mount_of_a_target_wins),
        cmocka_unit_test(no_portable_read_only_mount),
        cmocka_unit_test(a_service_lies_between_the_image_and_its_label),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
