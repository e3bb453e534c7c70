#include "tests/unit/unit.h"
#include "workspaced/core/paths.h"

static void
no_two_places_on_the_disk_get_one_name(void **state)
{
    static const WsPathMap map = {{"/src", "/workspaces/app"}, "/src", NULL, FALSE};
    static const char *const cases[][2] = {
        {"/rootfs", "/"},
        {"/rootfs/etc/passwd", "/etc/passwd"},
        {"/rootfs/srcs", "/srcs"},
        {"/rootfs/proc", "/proc"},
        {"/volumes/_source", "/src"},
        {"/volumes/_source/a/b", "/src/a/b"},
        {"/rootfs/src", "disk:/rootfs/src"},
        {"/rootfs/workspaces/app/a", "disk:/rootfs/workspaces/app/a"},
        {"/rootfs/dev/null", "disk:/rootfs/dev/null"},
        {"/rootfs2/etc", "disk:/rootfs2/etc"},
        {"/volumes/_source2", "disk:/volumes/_source2"},
        {"/", "disk:/"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = ws_path_from_disk(&map, cases[i][0]);
        assert_string_equal(path, cases[i][1]);
    }
}

static void
a_place_is_named_by_the_first_mount_that_shows_it(void **state)
{
    WsMount *mounts[] = {
        &(WsMount){WS_MOUNT_VOLUME, "all", "/top", FALSE},
        &(WsMount){WS_MOUNT_BIND, "_source/docs", "/docs", TRUE},
        &(WsMount){WS_MOUNT_VOLUME, "modules", "/top/app/node_modules", FALSE},
        &(WsMount){WS_MOUNT_BIND, "_source/node_modules/a", "/a", FALSE},
        &(WsMount){WS_MOUNT_TMPFS, NULL, "/tmp", FALSE},
    };
    g_autoptr(GPtrArray) list = g_ptr_array_new();
    for (gsize i = 0; i < G_N_ELEMENTS(mounts); i++)
        g_ptr_array_add(list, mounts[i]);
    WsPathMap map = {{"/top/app"}, "/top/app", list, TRUE};
    static const char *const cases[][2] = {
        {"/volumes/all/x", "/top/x"},
        {"/volumes/all/app/x", "disk:/volumes/all/app/x"},
        {"/volumes/allx", "disk:/volumes/allx"},
        {"/volumes/_source/docs/x", "/top/app/docs/x"},
        {"/volumes/modules/x", "/top/app/node_modules/x"},
        {"/volumes/_source/node_modules/x", "disk:/volumes/_source/node_modules/x"},
        {"/volumes/_source/node_modules/a/x", "/a/x"},
        {"/docker/volumes", "/var/lib/docker/volumes"},
        {"/rootfs/var/lib/docker/x", "disk:/rootfs/var/lib/docker/x"},
        {"/rootfs/docs/x", "disk:/rootfs/docs/x"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = ws_path_from_disk(&map, cases[i][0]);
        assert_string_equal(path, cases[i][1]);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_two_places_on_the_disk_get_one_name),
        cmocka_unit_test(a_place_is_named_by_the_first_mount_that_shows_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
