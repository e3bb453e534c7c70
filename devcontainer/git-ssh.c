#include "devcontainer/git-ssh.h"

#include <errno.h>
#include <gio/gio.h>
#include <git2/sys/transport.h>
#include <pwd.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/process.h"
#include "common/text.h"

#define MAX_SAID 4096

typedef struct {
    git_smart_subtransport parent;
    git_smart_subtransport_stream stream;
    WsGitUrl *url;
    char **failure;
    GSubprocess *process; /* NULL unless the stream is open */
    int socket;
    int said; /* a file with its stderr */
} Ssh;

/* ssh looks in the home folder of the account, whatever HOME says. */
static void
add_files_of_home(GStrvBuilder *argv)
{
    static const char *const files[][2] = {
        {"-F", "config"}, {"-i", "id_ed25519"}, {"-i", "id_ecdsa"}, {"-i", "id_rsa"}};
    const struct passwd *account = getpwuid(getuid());
    if (account != NULL && g_str_equal(account->pw_dir, g_get_home_dir()))
        return;
    for (gsize i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *path = g_build_filename(g_get_home_dir(), ".ssh", files[i][1], NULL);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            g_strv_builder_add_many(argv, files[i][0], path, NULL);
    }
    g_autofree char *known = g_build_filename(g_get_home_dir(), ".ssh/known_hosts", NULL);
    if (g_file_test(known, G_FILE_TEST_EXISTS))
        g_strv_builder_add(argv, "-oUserKnownHostsFile=\"${HOME}/.ssh/known_hosts\"");
}

static GStrv
make_command(const WsGitUrl *url)
{
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    const char *own = g_getenv("GIT_SSH_COMMAND");
    g_autofree char *line = g_strconcat(own != NULL ? own : "", " \"$@\"", NULL);
    if (own != NULL)
        g_strv_builder_add_many(argv, "/bin/sh", "-c", line, NULL);
    g_strv_builder_add_many(argv, "ssh", "-Tax", "-oBatchMode=yes", "-oClearAllForwardings=yes",
                            NULL);
    if (own == NULL)
        add_files_of_home(argv);

    g_autofree char *port = g_strdup_printf("%u", url->port);
    if (url->has_port)
        g_strv_builder_add_many(argv, "-p", port, NULL);
    if (url->user != NULL)
        g_strv_builder_add_many(argv, "-l", url->user, NULL);
    const char *start = url->host + (*url->host == '[');
    g_autofree char *host = g_strndup(start, strcspn(start, "]"));
    /* As in git, /~NAME is a home folder. */
    g_autofree char *path = g_shell_quote(url->path + g_str_has_prefix(url->path, "/~"));
    g_autofree char *command = g_strconcat("git-upload-pack ", path, NULL);
    g_strv_builder_add_many(argv, "--", host, command, NULL);
    return g_strv_builder_end(argv);
}

static gboolean
start(Ssh *ssh, GError **error)
{
    if (*ssh->url->path == '-' || *ssh->url->host == '-')
        return ws_fail(error, WS_ERROR_INVALID, "a host or a path cannot start with -");
    int ends[2];
    if ((ssh->said = memfd_create("ssh", MFD_CLOEXEC)) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return ws_fail_errno(error, "cannot start ssh");
    ssh->socket = ends[0];
    g_autoptr(GSubprocessLauncher) launcher = ws_process_launcher_new(G_SUBPROCESS_FLAGS_NONE);
    g_subprocess_launcher_take_stdin_fd(launcher, dup(ends[1]));
    g_subprocess_launcher_take_stdout_fd(launcher, ends[1]);
    g_subprocess_launcher_take_stderr_fd(launcher, dup(ssh->said));
    g_auto(GStrv) argv = make_command(ssh->url);
    ssh->process = g_subprocess_launcher_spawnv(launcher, (const char *const *)argv, error);
    return ssh->process != NULL;
}

static void
stop(Ssh *ssh)
{
    ws_fd_clear(&ssh->socket);
    ws_fd_clear(&ssh->said);
    if (ssh->process == NULL)
        return;
    g_subprocess_send_signal(ssh->process, SIGTERM);
    g_subprocess_wait(ssh->process, NULL, NULL);
    g_clear_object(&ssh->process);
}

static int
fail(const Ssh *ssh, const char *reason)
{
    if (*ssh->failure == NULL)
        *ssh->failure = g_strdup(reason);
    return GIT_EUSER;
}

static int
fail_as_said(const Ssh *ssh)
{
    char text[MAX_SAID + 1] = "";
    g_subprocess_wait(ssh->process, NULL, NULL);
    off_t size = lseek(ssh->said, 0, SEEK_END);
    gboolean has_said = pread(ssh->said, text, MAX_SAID, MAX(size - MAX_SAID, 0)) > 0;
    g_autofree char *last = ws_text_last_lines(text, 4);
    g_autofree char *reason =
        g_strdup_printf("%s\nCheck that ssh reaches the server without asking anything",
                        has_said ? g_strchug(last) : "ssh ended early");
    return fail(ssh, reason);
}

static int
on_read(git_smart_subtransport_stream *stream, char *buffer, size_t size, size_t *out_count)
{
    const Ssh *ssh = (Ssh *)stream->subtransport;
    ssize_t count = TEMP_FAILURE_RETRY(read(ssh->socket, buffer, size));
    *out_count = MAX(count, 0);
    return count > 0 || size == 0 ? 0 : fail_as_said(ssh);
}

/* libgit2 says goodbye to a server that has ended, so only the next read tells of a failure. */
static int
on_write(git_smart_subtransport_stream *stream, const char *buffer, size_t size)
{
    const Ssh *ssh = (Ssh *)stream->subtransport;
    for (ssize_t count; size > 0; buffer += count, size -= count) {
        if ((count = TEMP_FAILURE_RETRY(send(ssh->socket, buffer, size, MSG_NOSIGNAL))) < 0)
            break;
    }
    return 0;
}

static void
on_stream_free(git_smart_subtransport_stream *stream)
{
    stop((Ssh *)stream->subtransport);
}

/* The listing and the download share one connection. */
static int
on_action(git_smart_subtransport_stream **out, git_smart_subtransport *transport,
          const char *address, git_smart_service_t service)
{
    Ssh *ssh = (Ssh *)transport;
    g_autoptr(GError) failure = NULL;
    if (ssh->process == NULL && !start(ssh, &failure)) {
        stop(ssh);
        return fail(ssh, failure->message);
    }
    *out = &ssh->stream;
    return 0;
}

static int
on_close(git_smart_subtransport *transport)
{
    return 0;
}

static void
on_free(git_smart_subtransport *transport)
{
    Ssh *ssh = (Ssh *)transport;
    stop(ssh);
    ws_git_url_free(ssh->url);
    g_free(ssh);
}

static int
hand_over(git_smart_subtransport **out, git_transport *owner, void *ssh)
{
    *out = ssh;
    return 0;
}

int
ws_git_ssh_transport_new(git_transport **out, git_remote *remote, WsGitUrl *url, char **failure)
{
    Ssh *ssh = g_new(Ssh, 1);
    *ssh = (Ssh){{on_action, on_close, on_free},
                 {&ssh->parent, on_read, on_write, on_stream_free},
                 url,
                 failure,
                 .socket = -1,
                 .said = -1};
    git_smart_subtransport_definition definition = {hand_over, FALSE, ssh};
    int result = git_transport_smart(out, remote, &definition);
    if (result < 0)
        on_free(&ssh->parent);
    return result;
}
