#include "workspaced/runtime/microvm/accelerator.h"

#include <errno.h>
#include <fcntl.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/files.h"

/* Under KVM a guest answers in a fraction of a second. */
#define PROBE_TIMEOUT_MS (10 * 1000)

static gboolean
check_device(GError **error)
{
    ws_autofd int fd = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    if (fd >= 0)
        return TRUE;
    if (errno == EACCES)
        return ws_fail(
            error, WS_ERROR_DENIED,
            "this user may not open /dev/kvm; add it to the group kvm, and log in again");
    return ws_fail(error, WS_ERROR_UNAVAILABLE,
                   "there is no usable /dev/kvm; use a host with (nested) virtualisation");
}

static char *
read_or_empty(const char *path)
{
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

gboolean
ws_kvm_probe(WsTemplates *templates, const char *verdict_path, gboolean is_confined,
             const WsProgress *progress, GCancellable *cancellable, GError **error)
{
    if (!check_device(error))
        return FALSE;
    g_autofree char *boot_id = read_or_empty("/proc/sys/kernel/random/boot_id");
    g_autofree char *verdict = read_or_empty(verdict_path);
    if (*boot_id == '\0' || !g_str_has_prefix(verdict, boot_id)) {
        ws_progress_step(progress, "Checking that KVM works");
        WsVmShape shape = {.has_kvm = TRUE, .cpus = 1, .memory_mib = 256};
        g_autoptr(GError) failure = NULL;
        g_autofree char *folder = ws_templates_ensure(
            templates, &shape, is_confined, PROBE_TIMEOUT_MS, NULL, cancellable, &failure);
        if (folder != NULL)
            return TRUE;
        if (g_cancellable_is_cancelled(cancellable))
            return ws_fail(error, WS_ERROR_CANCELLED, "it was cancelled");
        g_autofree char *record = g_strconcat(boot_id, failure->message, "\n", NULL);
        if (!ws_publish_file(verdict_path, record, error))
            return FALSE;
    }
    return ws_fail(error, WS_ERROR_UNAVAILABLE,
                   "/dev/kvm opens, but a guest does not boot on it; %s has the details, and "
                   "removing it and restarting the daemon repeats the check",
                   verdict_path);
}
