/* workspaced-reader: parses a disk that a guest wrote, so that the daemon need not. */
#include <sys/resource.h>

#include "common/error.h"
#include "snapshots/reader/output.h"
#include "snapshots/reader/scan.h"

#define MAX_MEMORY (G_GUINT64_CONSTANT(4) << 30)

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* The leak checker needs /proc, which the sandbox lacks. */
int
__lsan_is_turned_off(void)
{
    return !g_file_test("/proc/self", G_FILE_TEST_EXISTS);
}
#endif

static void
limit_resources(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
#ifndef __SANITIZE_ADDRESS__ /* which reserves terabytes */
    setrlimit(RLIMIT_AS, &(struct rlimit){MAX_MEMORY, MAX_MEMORY});
#endif
}

static gboolean
run(guint layer_count, guint parent_depth, GError **error)
{
    g_autoptr(WsVolume) volume = ws_volume_open(layer_count, error);
    if (volume == NULL)
        return FALSE;
    g_autoptr(WsVolume) parent = parent_depth == 0 ? NULL : ws_volume_open(parent_depth, NULL);
    return ws_scan(volume, parent, parent_depth, error);
}

int
main(int argc, char **argv)
{
    guint64 layer_count = 0;
    guint64 parent_depth = 0;
    if (argc != 3 ||
        !g_ascii_string_to_unsigned(argv[1], 10, 1, WS_READER_MAX_LAYERS, &layer_count, NULL) ||
        !g_ascii_string_to_unsigned(argv[2], 10, 0, layer_count, &parent_depth, NULL)) {
        fputs("workspaced-reader is started by workspaced, not by hand\n", stderr);
        return EXIT_FAILURE;
    }
    limit_resources();

    g_autoptr(GError) error = NULL;
    if (!run(layer_count, parent_depth, &error)) {
        fprintf(stderr, "%s\n", error->message);
        return WS_READER_EXIT_BASE + error->code;
    }
    ws_output_flush();
    return EXIT_SUCCESS;
}
