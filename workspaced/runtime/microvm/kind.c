#include "workspaced/runtime/microvm/kind.h"

#include <stdint.h>
#include <sys/stat.h>

#include "common/error.h"
#include "common/places.h"
#include "common/process.h"
#include "workspaced/runtime/microvm/guest-system.h"
#include "workspaced/runtime/microvm/profile.h"

/* Adds what identifies the version of the file at @path to @key, which may be NULL. */
static gboolean
add_file(GString *key, const char *path, GError **error)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return ws_fail(error, WS_ERROR_UNAVAILABLE, "%s is missing; install workspaced again",
                       path);
    if (key != NULL)
        g_string_append_printf(key, " %jd %jd.%ld", (intmax_t)status.st_size,
                               (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    return TRUE;
}

static gboolean
add_guest_system(GString *key, const char *folder, GError **error)
{
    g_autofree char *kernel = g_build_filename(folder, "vmlinux", NULL);
    g_autofree char *system = g_build_filename(folder, "system.img", NULL);
    return add_file(key, kernel, error) && add_file(key, system, error);
}

static gboolean
add_agent(GString *key, GError **error)
{
    g_autofree char *agent = ws_installed_path(WS_INSTALLED_AGENT);
    return add_file(key, agent, error);
}

gboolean
ws_guest_system_check(GError **error)
{
    return ws_guest_system_find(error) != NULL && add_agent(NULL, error);
}

static char *
stamp_of(const GString *key)
{
    char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key->str, -1);
    hash[WS_STAMP_LENGTH] = '\0';
    return hash;
}

static gpointer
describe_host_cpu(gpointer unused)
{
    return ws_profile.describe_host_cpu();
}

gboolean
ws_kind_of(const WsVmShape *shape, WsVmKind *out_kind, GError **error)
{
    static GOnce host_cpu = G_ONCE_INIT;
    g_autoptr(GString) key = g_string_new(g_once(&host_cpu, describe_host_cpu, NULL));
    g_string_append_printf(key, " %d", WS_DEVICES_VERSION);
    g_autofree char *qemu = ws_program_find(ws_profile.program, error);
    const char *system = qemu != NULL ? ws_guest_system_find(error) : NULL;
    if (system == NULL || !add_file(key, qemu, error) || !add_guest_system(key, system, error))
        return FALSE;
    g_autofree char *stamp = stamp_of(key);
    out_kind->shape = *shape;
    out_kind->system = system;
    g_strlcpy(out_kind->stamp, stamp, sizeof out_kind->stamp);
    return TRUE;
}

char *
ws_kind_generation(const WsVmKind *kind, GError **error)
{
    g_autoptr(GString) key = g_string_new(kind->stamp);
    return add_agent(key, error) && add_file(key, "/proc/self/exe", error) ? stamp_of(key) : NULL;
}

gboolean
ws_kind_write(const WsVmKind *kind, const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, "kind", NULL);
    g_autofree char *text =
        g_strdup_printf("%s %s %u %u", kind->stamp, kind->shape.has_kvm ? "kvm" : "tcg",
                        kind->shape.cpus, kind->shape.memory_mib);
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, error);
}

gboolean
ws_kind_read(const char *folder, WsVmKind *out_kind, GError **error)
{
    g_autofree char *path = g_build_filename(folder, "kind", NULL);
    g_autofree char *text = NULL;
    g_auto(GStrv) words =
        g_file_get_contents(path, &text, NULL, NULL) ? g_strsplit(text, " ", 4) : NULL;
    guint64 cpus = 0;
    guint64 memory_mib = 0;
    if (words == NULL || g_strv_length(words) != 4 ||
        !g_ascii_string_to_unsigned(words[2], 10, 1, G_MAXINT, &cpus, NULL) ||
        !g_ascii_string_to_unsigned(words[3], 10, 1, G_MAXINT, &memory_mib, NULL))
        return ws_fail(error, WS_ERROR_UNSUPPORTED, "%s is missing or damaged", path);
    WsVmShape shape = {g_str_equal(words[1], "kvm"), cpus, memory_mib};
    return ws_kind_of(&shape, out_kind, error) &&
           (g_str_equal(words[0], out_kind->stamp) ||
            ws_fail(error, WS_ERROR_UNSUPPORTED,
                    "QEMU, the guest system or the host's processor has changed since the VM was "
                    "booted"));
}
