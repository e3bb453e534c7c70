#include "tests/unit/unit.h"
#include "workspaced/core/paths.h"

static void
no_two_places_on_the_disk_get_one_name(void **state)
{
    static const WsPathMap map = {{"/src", "/workspaces/app"}, "/src"};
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

int
main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_two_places_on_the_disk_get_one_name)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
