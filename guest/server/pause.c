#include "guest/server/pause.h"

#include <string.h>
#include <unistd.h>

#include "common/error.h"
#include "guest/server/answer.h"
#include "guest/server/cgroup.h"
#include "guest/server/identity.h"

/* No need to wait: a process that is still in the kernel stops before it leaves that. */
static gboolean
set_frozen(const char *value, GError **error)
{
    return ws_cgroup_write(WS_CONTAINER_CGROUP "/cgroup.freeze", value, error);
}

gboolean
ws_pause_begin(GError **error)
{
    return set_frozen("1", error);
}

static void
proceed(WsStream *stream, gboolean has_name)
{
    g_autoptr(GError) error = NULL;
    if (set_frozen("0", &error) && !has_name)
        ws_error_set(&error, WS_ERROR_FAILED, "cannot give the container its name");
    if (stream != NULL)
        ws_answer(stream, error);
}

static void
on_closed(gpointer data)
{
    *(WsStream **)data = NULL;
}

static void
on_renamed(int wait_status, gpointer data)
{
    g_autofree WsStream **stream = data;
    proceed(*stream, wait_status == 0);
}

/* The agent has the container's name too. An errand would be paused with the rest. */
gboolean
ws_pause_end(const char *name, WsStream *stream, WsContainer *container, WsChildren *children,
             GError **error)
{
    static const WsStreamHandlers handlers = {.closed = on_closed};
    char present[HOST_NAME_MAX + 1] = "";
    if (gethostname(present, sizeof present) == 0 && g_str_equal(present, name)) {
        proceed(stream, TRUE);
        return TRUE;
    }
    pid_t pid = sethostname(name, strlen(name)) < 0 ? -1 : fork();
    if (pid == 0)
        _exit(ws_container_join(container, NULL) && ws_identity_change(name, NULL) ? 0 : 1);
    if (pid < 0)
        return ws_fail_errno(error, "cannot give the container its name");
    WsStream **waiting = g_new(WsStream *, 1);
    *waiting = stream;
    ws_stream_set_handlers(stream, &handlers, waiting);
    ws_children_watch(children, pid, on_renamed, waiting);
    return TRUE;
}

gboolean
ws_pause_read_usage(guint64 *out_us, GError **error)
{
    static const char key[] = "usage_usec ";
    g_autofree char *text = NULL;
    if (!g_file_get_contents(WS_CONTAINER_CGROUP "/cpu.stat", &text, NULL, NULL) ||
        !g_str_has_prefix(text, key))
        return ws_fail(error, WS_ERROR_FAILED, "cannot read the container's processor time");
    *out_us = g_ascii_strtoull(text + strlen(key), NULL, 10);
    return TRUE;
}
