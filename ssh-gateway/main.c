/* The SSH gateway. The daemon starts one for each connection, which is its stdin. It knows the host
 * key, and does everything else through the API. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/order.h"
#include "common/text.h"
#include "ssh-gateway/connection.h"

typedef struct ssh_bind_struct SshBind;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SshBind, ssh_bind_free)

/* One byte at a time: what follows is libssh's. */
static gboolean
read_name(int fd, GString *name, GError **error)
{
    for (char c = 0; name->len <= WS_MAX_NAME_LENGTH && ws_fd_read_all(fd, &c, 1) == 1;) {
        if (c == '\n')
            return TRUE;
        g_string_append_c(name, c);
    }
    return ws_fail(error, WS_ERROR_INVALID, "the connection names no workspace");
}

static gboolean
accept_connection(ssh_session session, const char *host_key, GError **error)
{
    g_autoptr(SshBind) bind = ssh_bind_new();
    bool reads_system_config = false;
    if (ssh_bind_options_set(bind, SSH_BIND_OPTIONS_PROCESS_CONFIG, &reads_system_config) !=
            SSH_OK ||
        ssh_bind_options_set(bind, SSH_BIND_OPTIONS_HOSTKEY, host_key) != SSH_OK ||
        ssh_bind_options_set(bind, SSH_BIND_OPTIONS_BANNER, "workspaced") != SSH_OK ||
        ssh_bind_accept_fd(bind, session, STDIN_FILENO) != SSH_OK)
        return ws_fail(error, WS_ERROR_FAILED, "cannot use the host key %s: %s", host_key,
                       ssh_get_error(bind));
    return TRUE;
}

static gboolean
serve(const char *api_socket, const char *host_key, gboolean is_named, GError **error)
{
    g_autoptr(GString) name = g_string_new(NULL);
    if (is_named && !read_name(STDIN_FILENO, name, error))
        return FALSE;
    g_autoptr(WsClient) client = ws_client_new(api_socket, error);
    if (client == NULL)
        return FALSE;
    ssh_session session = ssh_new();
    gboolean is_accepted = accept_connection(session, host_key, error);
    if (is_accepted)
        ws_connection_serve(session, client, is_named ? name->str : NULL);
    ssh_free(session);
    return is_accepted;
}

int
main(int argc, char **argv)
{
    gboolean is_named = argc == 4 && g_str_equal(argv[3], "--named");
    if (argc != 3 && !is_named) {
        fputs("Usage: workspaced-ssh-gateway API-SOCKET HOST-KEY [--named] <CONNECTION\n"
              "With --named, the workspace is the connection's first line, not the user name.\n",
              stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    alarm(WS_LOGIN_TIMEOUT_S);
    g_autoptr(GError) error = NULL;
    if (serve(argv[1], argv[2], is_named, &error))
        return 0;
    g_autofree char *text = ws_text_escape_name(error->message);
    fprintf(stderr, "workspaced-ssh-gateway: %s\n", text);
    return 1;
}
