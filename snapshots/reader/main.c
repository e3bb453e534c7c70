/* workspaced-reader: parses a disk that a guest wrote, so that the daemon need not. */
#include <sys/resource.h>

#include "common/error.h"
#include "snapshots/reader/merge.h"
#include "snapshots/reader/output.h"
#include "snapshots/reader/scan.h"
#include "snapshots/reader/scrub.h"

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
run(const char *action, guint layer_count, guint depth, GError **error)
{
    int output_fd = WS_READER_FIRST_LAYER_FD + (int)layer_count;
    if (g_str_equal(action, "merge")) {
        g_autoptr(WsChain) chain = ws_chain_open(WS_READER_FIRST_LAYER_FD, layer_count, error);
        return chain != NULL && ws_merge(chain, depth, output_fd, error);
    }
    g_autoptr(WsVolume) volume = ws_volume_open(layer_count, error);
    if (volume == NULL)
        return FALSE;
    if (g_str_equal(action, "scrub"))
        return ws_scrub(volume, output_fd, error);
    g_autoptr(WsVolume) parent = depth == 0 ? NULL : ws_volume_open(depth, NULL);
    return ws_scan(volume, parent, depth, error);
}

int
main(int argc, char **argv)
{
    guint64 layer_count = 0;
    guint64 depth = 0;
    if (argc != 4 || !g_strv_contains((const char *[]){"scan", "merge", "scrub", NULL}, argv[1]) ||
        !g_ascii_string_to_unsigned(argv[2], 10, 1, WS_READER_MAX_LAYERS, &layer_count, NULL) ||
        !g_ascii_string_to_unsigned(argv[3], 10, 0, layer_count, &depth, NULL)) {
        fputs("workspaced-reader is started by workspaced, not by hand\n", stderr);
        return EXIT_FAILURE;
    }
    limit_resources();

    g_autoptr(GError) error = NULL;
    if (!run(argv[1], layer_count, depth, &error)) {
        fprintf(stderr, "%s\n", error->message);
        return WS_READER_EXIT_BASE + error->code;
    }
    ws_output_flush();
    return EXIT_SUCCESS;
}
