#include "workspaced/runtime/microvm/vm.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/files.h"
#include "common/places.h"
#include "common/process.h"
#include "common/sandbox.h"
#include "common/socket.h"
#include "workspaced/runtime/call.h"
#include "workspaced/runtime/microvm/profile.h"

#define PRELOAD "./preload.so"
#define QUIT_TIMEOUT_MS (10 * 1000)
#define KILL_TIMEOUT_MS (120 * 1000)
#define EXPLAIN_LINES 12

static char *
path_of(const WsVm *vm, const char *name)
{
    return g_build_filename(vm->folder, name, NULL);
}

static WsVm *
vm_new(const char *folder)
{
    return g_memdup2(&(WsVm){.folder = g_strdup(folder), .channel_fd = -1}, sizeof(WsVm));
}

WsVm *
ws_vm_find(const char *folder)
{
    WsVm *vm = vm_new(folder);
    g_autofree char *console = path_of(vm, "console");
    vm->console = ws_console_open(console, NULL, NULL);
    return vm;
}

WsVm *
ws_vm_create(const char *folder, GError **error)
{
    ws_vm_end(ws_vm_find(folder));
    return ws_make_folder(folder, error) ? vm_new(folder) : NULL;
}

/* Gives QEMU the file at @path as @name in its current folder. */
static gboolean
provide(WsVm *vm, const WsVmSpec *spec, GStrvBuilder *argv, const char *name, const char *path,
        GError **error)
{
    if (spec->is_confined) {
        g_autofree char *inside = g_strconcat("/", name, NULL);
        g_strv_builder_add_many(argv, "--ro-bind", path, inside, NULL);
        return TRUE;
    }
    g_autofree char *link = path_of(vm, name);
    return symlink(path, link) == 0 || ws_fail_errno(error, "cannot make %s", link);
}

static gboolean
provide_files(WsVm *vm, const WsVmSpec *spec, GStrvBuilder *argv, GError **error)
{
    g_autofree char *kernel = g_build_filename(spec->kind.system, "vmlinux", NULL);
    g_autofree char *system = g_build_filename(spec->kind.system, "system.img", NULL);
    g_autofree char *preload = ws_installed_path(WS_INSTALLED_PRELOAD);
    if (!provide(vm, spec, argv, "system", system, error))
        return FALSE;
    if (spec->ram == NULL)
        return provide(vm, spec, argv, "kernel", kernel, error) &&
               provide(vm, spec, argv, "initramfs", spec->initramfs, error);
    if (spec->is_confined)
        g_strv_builder_add_many(argv, "--setenv", "LD_PRELOAD", PRELOAD, NULL);
    return provide(vm, spec, argv, "ram", spec->ram, error) &&
           provide(vm, spec, argv, "preload.so", preload, error);
}

static GStrv
make_argv(WsVm *vm, const WsVmSpec *spec, GError **error)
{
    g_autofree char *qemu = ws_program_find(ws_profile.program, error);
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    if (qemu == NULL || (spec->is_confined && !ws_sandbox_begin(argv, error)) ||
        !provide_files(vm, spec, argv, error))
        return NULL;

    if (spec->is_confined && spec->kind.shape.has_kvm)
        g_strv_builder_add_many(argv, "--dev-bind", "/dev/kvm", "/dev/kvm", NULL);
    if (spec->is_confined && !g_str_has_prefix(qemu, "/usr/"))
        g_strv_builder_add_many(argv, "--ro-bind", qemu, qemu, NULL);
    if (spec->is_confined)
        g_strv_builder_add_many(argv, "--remount-ro", "/", "--as-pid-1", "--", NULL);
    g_strv_builder_add(argv, qemu);
    ws_command_line_append(argv, &spec->kind.shape, spec->ram == NULL);
    return g_strv_builder_end(argv);
}

/* The child records itself, so that no crash of the daemon leaves a VM that cannot be found. */
static void
lead_group(gpointer pid_path)
{
    pid_t group = setsid();
    int fd = open(pid_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || !ws_fd_write_all(fd, &group, sizeof group))
        _exit(1);
}

/* Huge pages round an idle emulator's memory up by a tenth, and make its commands no quicker. */
static void
lead_group_with_small_pages(gpointer pid_path)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    lead_group(pid_path);
}

static gboolean
pass_listener(WsVm *vm, GSubprocessLauncher *launcher, const char *name, int number, GError **error)
{
    g_autofree char *path = path_of(vm, name);
    int fd = ws_socket_listen(path, error);
    if (fd >= 0)
        g_subprocess_launcher_take_fd(launcher, fd, number);
    return fd >= 0;
}

gboolean
ws_vm_spawn(WsVm *vm, const WsVmSpec *spec, GError **error)
{
    g_auto(GStrv) argv = make_argv(vm, spec, error);
    g_autofree char *console = path_of(vm, "console");
    int writer = -1;
    vm->is_emulated = !spec->kind.shape.has_kvm;
    if (argv == NULL || !ws_kind_write(&spec->kind, vm->folder, error) ||
        (vm->console = ws_console_open(console, &writer, error)) == NULL)
        return FALSE;

    g_autoptr(GSubprocessLauncher) launcher =
        g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_STDERR_MERGE);
    g_subprocess_launcher_take_stdout_fd(launcher, writer);
    g_subprocess_launcher_set_cwd(launcher, vm->folder);
    g_subprocess_launcher_set_environ(launcher, (char *[]){NULL});
    if (!spec->is_confined && spec->ram != NULL)
        g_subprocess_launcher_setenv(launcher, "LD_PRELOAD", PRELOAD, TRUE);
    g_subprocess_launcher_set_child_setup(
        launcher, vm->is_emulated ? lead_group_with_small_pages : lead_group, path_of(vm, "group"),
        g_free);
    if (!pass_listener(vm, launcher, "qmp.sock", WS_QMP_FD, error) ||
        !pass_listener(vm, launcher, "channel.sock", WS_CHANNEL_FD, error))
        return FALSE;
    g_autoptr(GSubprocess) process =
        g_subprocess_launcher_spawnv(launcher, (const char *const *)argv, error);
    return process != NULL;
}

gboolean
ws_vm_connect(WsVm *vm, GError **error)
{
    g_autofree char *channel = path_of(vm, "channel.sock");
    g_autofree char *qmp = path_of(vm, "qmp.sock");
    vm->channel_fd = ws_socket_connect(channel, NULL);
    int qmp_fd = vm->channel_fd < 0 ? -1 : ws_socket_connect(qmp, NULL);
    if (qmp_fd < 0)
        return ws_fail(error, WS_ERROR_UNAVAILABLE, "QEMU has ended");
    vm->qmp = ws_qmp_open(qmp_fd, error);
    return vm->qmp != NULL;
}

gboolean
ws_vm_greet(WsVm *vm, guint timeout_ms, GCancellable *cancellable, GError **error)
{
    vm->guest = ws_guest_connect(g_steal_fd(&vm->channel_fd), timeout_ms, cancellable, error);
    return vm->guest != NULL;
}

gboolean
ws_vm_run(WsVm *vm, GCancellable *cancellable, GError **error)
{
    return ws_qmp_run(vm->qmp, -1, error, "cont", "{}") &&
           ws_vm_greet(vm, WS_ANSWER_TIMEOUT_MS, cancellable, error);
}

gboolean
ws_vm_move(WsVm *vm, const char *folder, GError **error)
{
    ws_vm_end(ws_vm_find(folder));
    if (rename(vm->folder, folder) < 0)
        return ws_fail_errno(error, "cannot make %s", folder);
    g_free(vm->folder);
    vm->folder = g_strdup(folder);
    return TRUE;
}

void
ws_vm_explain(WsVm *vm, GError **error)
{
    if (vm->console == NULL || error == NULL || *error == NULL ||
        g_error_matches(*error, WS_ERROR, WS_ERROR_CANCELLED))
        return;
    /* A VM that has just ended may have more to say than has been read. */
    ws_console_await_end(vm->console, 200);
    g_autofree char *lines = ws_console_last_lines(vm->console, EXPLAIN_LINES);
    if (*lines == '\0')
        return;
    g_autofree char *message = (*error)->message;
    (*error)->message = g_strdup_printf("%s\nThe VM's last output:\n%s", message, lines);
}

/* Only while the console has a writer: then the group has a member, so its id is still its own. */
static void
kill_group(WsVm *vm)
{
    g_autofree char *path = path_of(vm, "group");
    ws_autofd int fd = open(path, O_RDONLY | O_CLOEXEC);
    pid_t group = 0;
    if (fd >= 0 && ws_fd_read_all(fd, &group, sizeof group) == sizeof group && group > 1)
        kill(-group, SIGKILL);
    if (!ws_console_await_end(vm->console, KILL_TIMEOUT_MS))
        g_warning("The VM in %s (process group %d) does not end", vm->folder, group);
}

void
ws_vm_end(WsVm *vm)
{
    /* Quitting writes out what QEMU holds of the disk. The channel stays open until then, or a
     * guest that holds its disk still would thaw it, and leave a journal to replay. */
    gboolean is_quitting = vm->qmp != NULL && ws_qmp_quit(vm->qmp);
    if (vm->console != NULL &&
        !ws_console_await_end(vm->console, is_quitting ? QUIT_TIMEOUT_MS : 0))
        kill_group(vm);
    if (vm->guest != NULL)
        ws_guest_disconnect(vm->guest);

    g_clear_pointer(&vm->guest, ws_guest_unref);
    g_clear_pointer(&vm->qmp, ws_qmp_free);
    g_clear_pointer(&vm->console, ws_console_free);
    ws_fd_clear(&vm->channel_fd);
    ws_remove_tree(vm->folder, NULL);
    g_free(vm->folder);
    g_free(vm);
}
