/* The SSH gateway. The daemon starts one for each connection, which is its stdin. It knows the host
 * key and has a pass, and does everything else through the API. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/names.h"
#include "common/text.h"
#include "ssh-gateway/confine.h"
#include "ssh-gateway/connection.h"

#define SECRETS_FD 3
#define MAX_SECRETS (16 * 1024)

#ifdef __SANITIZE_ADDRESS__
/* The leak checker needs /proc, which the sandbox lacks. */
const char *__asan_default_options(void);
const char *
__asan_default_options(void)
{
    return "detect_leaks=0";
}
#endif

typedef struct ssh_bind_struct SshBind;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SshBind, ssh_bind_free)

typedef struct {
    const char *socket;
    guint64 login_timeout_s;
    guint64 keepalive_ms;
    gboolean is_named;
} Options;

/* One byte at a time: what follows is libssh's. */
static gboolean
read_name(int fd, GString *name, GError **error)
{
    for (char c = 0; name->len <= WS_MAX_REFERENCE_LENGTH && ws_fd_read_all(fd, &c, 1) == 1;) {
        if (c == '\n')
            return TRUE;
        g_string_append_c(name, c);
    }
    return ws_fail(error, WS_ERROR_INVALID, "the connection names no workspace");
}

static gboolean
accept_connection(ssh_session session, const char *host_key, GError **error)
{
    ssh_key key = NULL;
    if (ssh_pki_import_privkey_base64(host_key, NULL, NULL, NULL, &key) != SSH_OK)
        return ws_fail(
            error, WS_ERROR_INVALID,
            "ssh/host_key in the state folder is not a private key without a passphrase");
    g_autoptr(SshBind) bind = ssh_bind_new();
    bool reads_system_config = false;
    if (ssh_bind_options_set(bind, SSH_BIND_OPTIONS_IMPORT_KEY, key) != SSH_OK ||
        ssh_bind_options_set(bind, SSH_BIND_OPTIONS_PROCESS_CONFIG, &reads_system_config) !=
            SSH_OK ||
        ssh_bind_options_set(bind, SSH_BIND_OPTIONS_BANNER, "workspaced") != SSH_OK ||
        ssh_bind_accept_fd(bind, session, STDIN_FILENO) != SSH_OK)
        return ws_fail(error, WS_ERROR_FAILED, "cannot use the host key: %s", ssh_get_error(bind));
    return TRUE;
}

static gboolean
take_secrets(WsClient *client, ssh_session session, GError **error)
{
    ws_autofd int fd = SECRETS_FD;
    char text[MAX_SECRETS + 1] = "";
    char *key = ws_fd_read_all(fd, text, MAX_SECRETS) > 0 ? strchr(text, '\n') : NULL;
    if (key == NULL)
        return ws_fail(error, WS_ERROR_INVALID, "descriptor %d has no pass and host key", fd);
    *key++ = '\0';
    ws_client_set_token(client, text);
    return accept_connection(session, key, error);
}

static void
append_address(GString *out, GSocketAddress *address)
{
    if (address == NULL || !G_IS_INET_SOCKET_ADDRESS(address)) {
        g_string_append(out, "127.0.0.1 0");
        return;
    }
    GInetSocketAddress *inet = G_INET_SOCKET_ADDRESS(address);
    g_autofree char *host = g_inet_address_to_string(g_inet_socket_address_get_address(inet));
    g_string_append_printf(out, "%s %u", host, g_inet_socket_address_get_port(inet));
}

static char *
describe_ends(int fd)
{
    g_autoptr(GSocket) socket = g_socket_new_from_fd(dup(fd), NULL);
    g_autoptr(GSocketAddress) remote =
        socket != NULL ? g_socket_get_remote_address(socket, NULL) : NULL;
    g_autoptr(GSocketAddress) local =
        socket != NULL ? g_socket_get_local_address(socket, NULL) : NULL;
    GString *text = g_string_new(NULL);
    append_address(text, remote);
    append_address(g_string_append_c(text, ' '), local);
    return g_string_free(text, FALSE);
}

static gboolean
serve(const Options *options, GError **error)
{
    g_autoptr(WsClient) client = ws_client_new(options->socket, error);
    if (client == NULL)
        return FALSE;
    g_autofree char *ends = describe_ends(STDIN_FILENO);
    setsockopt(STDIN_FILENO, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    g_autoptr(GString) name = g_string_new(NULL);
    ssh_session session = ssh_new();
    gboolean is_accepted = take_secrets(client, session, error) && ws_confine_self(error) &&
                           (!options->is_named || read_name(STDIN_FILENO, name, error));
    if (is_accepted)
        ws_connection_serve(
            session, client,
            &(WsConnectionSpec){options->is_named ? name->str : NULL, ends, options->keepalive_ms});
    ssh_free(session);
    return is_accepted;
}

int
main(int argc, char **argv)
{
    Options options = {argv[1], .is_named = argc == 5 && g_str_equal(argv[4], "--named")};
    if ((argc != 4 && !options.is_named) ||
        !g_ascii_string_to_unsigned(argv[2], 10, 1, G_MAXINT, &options.login_timeout_s, NULL) ||
        !g_ascii_string_to_unsigned(argv[3], 10, 1, G_MAXINT, &options.keepalive_ms, NULL)) {
        fputs("Usage: workspaced-ssh-gateway SOCKET LOGIN-SECONDS KEEPALIVE-MS [--named]\n"
              "Stdin is the connection. Descriptor 3 has a line with the pass, then the host key.\n"
              "With --named, the workspace is the connection's first line, not the user name.\n"
              "The daemon starts this program; if you see this in its log, restart it.\n",
              stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    /* The daemon has the same deadline, but may end first. */
    alarm(options.login_timeout_s);
    g_autoptr(GError) error = NULL;
    if (serve(&options, &error))
        return 0;
    g_autofree char *text = ws_text_escape_name(error->message);
    fprintf(stderr, "%s\n", text);
    return 1;
}
