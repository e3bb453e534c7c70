#include "workspaced/runtime/microvm/template.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/files.h"
#include "common/places.h"
#include "common/process.h"
#include "workspaced/runtime/microvm/initramfs.h"
#include "workspaced/runtime/microvm/profile.h"

#define MIGRATION_TIMEOUT_MS (60 * 1000)

struct WsTemplates {
    char *folder;
    char *run_folder;
    char *host_cpu;
    GMutex building;
};

WsTemplates *
ws_templates_new(const char *folder, const char *run_folder)
{
    WsTemplates *templates = g_new0(WsTemplates, 1);
    templates->folder = g_strdup(folder);
    templates->run_folder = g_build_filename(run_folder, "template", NULL);
    templates->host_cpu = ws_profile.describe_host_cpu();
    return templates;
}

static char *
guest_file(const char *name)
{
    g_autofree char *folder = ws_installed_path(WS_INSTALLED_GUEST);
    return g_build_filename(folder, name, NULL);
}

/* Adds what identifies the version of the file at @path to @key, which may be NULL. */
static gboolean
stamp(GString *key, const char *path, GError **error)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return ws_fail(error, WS_ERROR_UNAVAILABLE, "%s is missing; run packaging/setup", path);
    if (key != NULL)
        g_string_append_printf(key, " %jd %jd.%ld", (intmax_t)status.st_size,
                               (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    return TRUE;
}

static gboolean
stamp_guest_system(GString *key, GError **error)
{
    g_autofree char *kernel = guest_file("vmlinux");
    g_autofree char *system = guest_file("system.img");
    g_autofree char *agent = ws_installed_path(WS_INSTALLED_AGENT);
    return stamp(key, kernel, error) && stamp(key, system, error) && stamp(key, agent, error);
}

gboolean
ws_guest_system_check(GError **error)
{
    return stamp_guest_system(NULL, error);
}

/* The start of the name of every template that is still of use. The daemon is part of it, because
 * it decides QEMU's command line. */
static char *
current_generation(const WsTemplates *templates, GError **error)
{
    g_autoptr(GString) key = g_string_new(templates->host_cpu);
    g_autofree char *qemu = ws_program_find(ws_profile.program, error);
    if (qemu == NULL || !stamp(key, qemu, error) || !stamp(key, "/proc/self/exe", error) ||
        !stamp_guest_system(key, error))
        return NULL;
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key->str, -1);
    return g_strndup(hash, 16);
}

static void
remove_other_generations(const WsTemplates *templates, const char *generation)
{
    g_autoptr(GDir) listing = g_dir_open(templates->folder, 0, NULL);
    for (const char *name; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        g_autofree char *path = g_build_filename(templates->folder, name, NULL);
        if (!g_str_has_prefix(name, generation))
            ws_remove_tree(path, NULL);
    }
}

static gboolean
spawn(WsVm *vm, const char *folder, const char *ram, WsVmSpec spec, GError **error)
{
    g_autofree char *kernel = guest_file("vmlinux");
    g_autofree char *system = guest_file("system.img");
    g_autofree char *initramfs = g_build_filename(folder, "initramfs", NULL);
    spec.kernel = kernel;
    spec.system = system;
    spec.initramfs = initramfs;
    spec.ram = ram;
    return ws_vm_spawn(vm, &spec, error) && ws_vm_connect(vm, error);
}

static gboolean
await_migration(WsQmp *qmp, GError **error)
{
    gint64 deadline = ws_deadline_in(MIGRATION_TIMEOUT_MS);
    for (; g_get_monotonic_time() < deadline; g_usleep(1000)) {
        g_autoptr(json_object) reply = ws_qmp_query(qmp, -1, error, "query-migrate", "{}");
        if (reply == NULL)
            return FALSE;
        g_auto(WsJsonReader) reader = ws_json_reader(reply);
        g_autofree char *status = ws_json_read_string(&reader, "status");
        if (g_strcmp0(status, "completed") == 0)
            return TRUE;
        if (g_strcmp0(status, "failed") == 0)
            return ws_fail(error, WS_ERROR_FAILED, "QEMU could not save or load the template");
    }
    return ws_fail(error, WS_ERROR_TIMED_OUT, "QEMU took too long to save or load the template");
}

/* Saves or loads the state of the devices. RAM is left out: it is in a file of its own. */
static gboolean
migrate(WsQmp *qmp, const char *command, const char *folder, int open_flags, GError **error)
{
    g_autofree char *path = g_build_filename(folder, "devices", NULL);
    ws_autofd int fd = open(path, open_flags | O_CLOEXEC, 0600);
    if (fd < 0)
        return ws_fail_errno(error, "cannot open %s", path);
    return ws_qmp_run(qmp, -1, error, "migrate-set-capabilities",
                      "{'capabilities': [{'capability': 'x-ignore-shared', 'state': true}]}") &&
           ws_qmp_run(qmp, fd, error, "getfd", "{'fdname': 'devices'}") &&
           ws_qmp_run(qmp, -1, error, command, "{'uri': 'fd:devices'}") &&
           await_migration(qmp, error);
}

static int
create_ram(const char *path, const WsVmShape *shape, GError **error)
{
    ws_autofd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && ftruncate(fd, (off_t)shape->memory_mib << 20) == 0)
        return g_steal_fd(&fd);
    ws_error_set_errno(error, "cannot make %s", path);
    return -1;
}

static gboolean
boot_and_save(const WsTemplates *templates, const char *folder, const WsVmSpec *spec,
              guint timeout_ms, GCancellable *cancellable, GError **error)
{
    g_autofree char *ram = g_build_filename(folder, "ram", NULL);
    ws_autofd int ram_fd = create_ram(ram, &spec->shape, error);
    g_autoptr(WsVm) vm = ram_fd < 0 ? NULL : ws_vm_create(templates->run_folder, error);
    if (vm == NULL)
        return FALSE;
    if (spawn(vm, folder, ram, *spec, error) && ws_vm_greet(vm, timeout_ms, cancellable, error) &&
        ws_qmp_run(vm->qmp, -1, error, "stop", "{}") &&
        migrate(vm->qmp, "migrate", folder, O_WRONLY | O_CREAT, error))
        return TRUE;
    g_prefix_error(error, "the VM did not boot: ");
    ws_vm_explain(vm, error);
    return FALSE;
}

static gboolean
publish(const char *scratch, const char *folder, GError **error)
{
    static const char *const names[] = {"initramfs", "ram", "devices"};
    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(scratch, names[i], NULL);
        if (!ws_sync_file(path, error))
            return FALSE;
    }
    return rename(scratch, folder) == 0 || ws_fail_errno(error, "cannot make %s", folder);
}

static gboolean
build(const WsTemplates *templates, const char *folder, const WsVmSpec *spec, guint timeout_ms,
      GCancellable *cancellable, GError **error)
{
    g_autoptr(WsScratch) scratch =
        ws_make_folder(templates->folder, error) ? ws_scratch_new(templates->folder, error) : NULL;
    if (scratch == NULL)
        return FALSE;
    g_autofree char *initramfs = g_build_filename(scratch, "initramfs", NULL);
    g_autofree char *agent = ws_installed_path(WS_INSTALLED_AGENT);
    g_autofree char *modules = guest_file("modules");
    return ws_initramfs_write(initramfs, agent, modules, error) &&
           boot_and_save(templates, scratch, spec, timeout_ms, cancellable, error) &&
           publish(scratch, folder, error);
}

char *
ws_templates_ensure(WsTemplates *templates, const WsVmShape *shape, gboolean is_confined,
                    guint timeout_ms, const WsProgress *progress, GCancellable *cancellable,
                    GError **error)
{
    g_autofree char *generation = current_generation(templates, error);
    if (generation == NULL)
        return NULL;
    g_autofree char *folder =
        g_strdup_printf("%s/%s-%s-%ucpu-%um", templates->folder, generation,
                        shape->has_kvm ? "kvm" : "tcg", shape->cpus, shape->memory_mib);
    if (g_file_test(folder, G_FILE_TEST_IS_DIR))
        return g_steal_pointer(&folder);

    ws_progress_step(progress, "Booting the VM template (once for this size)");
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&templates->building);
    remove_other_generations(templates, generation);
    WsVmSpec spec = {.shape = *shape, .is_template = TRUE, .is_confined = is_confined};
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR) &&
        !build(templates, folder, &spec, timeout_ms, cancellable, error))
        return NULL;
    return g_steal_pointer(&folder);
}

static gboolean
copy_data_ranges(int from, int to)
{
    off_t at = 0;
    while ((at = lseek(from, at, SEEK_DATA)) >= 0) {
        for (off_t out = at, end = lseek(from, at, SEEK_HOLE); at < end;) {
            if (copy_file_range(from, &at, to, &out, end - at, 0) <= 0)
                return FALSE;
        }
    }
    return errno == ENXIO;
}

/* QEMU opens the RAM file for writing even when it maps it privately. With a file that is shared,
 * one VM that broke out could change the memory of all the others; so each gets a copy. */
static gboolean
copy_ram(const char *folder, const char *path, const WsVmShape *shape, GError **error)
{
    g_autofree char *original = g_build_filename(folder, "ram", NULL);
    ws_autofd int to = create_ram(path, shape, error);
    if (to < 0)
        return FALSE;
    ws_autofd int from = open(original, O_RDONLY | O_CLOEXEC);
    return (from >= 0 && copy_data_ranges(from, to)) ||
           ws_fail_errno(error, "cannot copy %s", original);
}

gboolean
ws_template_restore(const char *folder, WsVm *vm, const WsVmShape *shape, gboolean is_confined,
                    GError **error)
{
    g_autofree char *ram = g_build_filename(vm->folder, "ram-copy", NULL);
    WsVmSpec spec = {.shape = *shape, .is_confined = is_confined};
    return copy_ram(folder, ram, shape, error) && spawn(vm, folder, ram, spec, error) &&
           migrate(vm->qmp, "migrate-incoming", folder, O_RDONLY, error) &&
           ws_qmp_run(vm->qmp, -1, error, "cont", "{}");
}
