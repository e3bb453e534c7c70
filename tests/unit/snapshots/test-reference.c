#include "tests/unit/unit.h"

#include "snapshots/oci/reference.h"

#define DIGEST "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void
names_are_written_out_in_full(void **state)
{
    static const char *const cases[][2] = {
        {"debian", "docker://docker.io/library/debian:latest"},
        {"team/tool:1.0", "docker://docker.io/team/tool:1.0"},
        {"example.test/a/b_c--d", "docker://example.test/a/b_c--d:latest"},
        {"example.test:5000/a:v1@" DIGEST, "docker://example.test:5000/a@" DIGEST},
        {"builds:5000/a", "docker://builds:5000/a:latest"},
        {"localhost/a", "docker://localhost/a:latest"},
        {"oci:/a/../b:v1", "oci:/b:v1"},
        {"docker-archive:/a.tar", "docker-archive:/a.tar"},
        /* These are a name and a tag, not skopeo's other transports. */
        {"docker-daemon:secret", "docker://docker.io/library/docker-daemon:secret"},
        {"dir:etc", "docker://docker.io/library/dir:etc"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(WsReference) reference = ws_reference_parse(cases[i][0], NULL);
        assert_non_null(reference);
        g_autofree char *full = ws_reference_format(reference, NULL);
        assert_string_equal(full, cases[i][1]);
    }
}

static void
all_else_is_refused(void **state)
{
    static const char *const cases[] = {
        "",
        "--help",
        "Debian",
        "a b",
        "a\n",
        "a//b",
        "../a",
        "a:",
        "a@sha256:12",
        "a\xff",
        "dir:/etc",
        "docker://a",
        "oci-archive:/a",
        "https://example.test/a",
        "oci:",
        "oci:a:",
        "docker-archive:a:b",
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(ws_reference_parse(cases[i], &error));
        assert_error(error, WS_ERROR_INVALID, "is not an image");
    }
}

static void
only_this_machine_is_loopback(void **state)
{
    static const struct {
        const char *name;
        gboolean is_loopback;
    } cases[] = {
        {"localhost:5000/a", TRUE},          {"127.0.0.2:5000/a", TRUE},
        {"localhost.example.test/a", FALSE}, {"127.0.0.1.example.test/a", FALSE},
        {"192.0.2.1:5000/a", FALSE},         {"localhost", FALSE},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(WsReference) reference = ws_reference_parse(cases[i].name, NULL);
        assert_non_null(reference);
        assert_int_equal(reference->is_loopback, cases[i].is_loopback);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_written_out_in_full),
        cmocka_unit_test(all_else_is_refused),
        cmocka_unit_test(only_this_machine_is_loopback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
