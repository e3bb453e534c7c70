#include "ssh-gateway/connection.h"

#include <libssh/callbacks.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/order.h"
#include "ssh-gateway/shell.h"

#define MAX_REFUSED_KEYS 20
#define MAX_SHELLS 64

typedef struct {
    GSource source;
    gpointer watch;
    ssh_session session;
    ssh_event event;
    struct ssh_counter_struct counter;
    gboolean is_over;

    WsLogin login;
    gboolean is_logged_in;
    guint refused_keys;
    GPtrArray *shells;
} Connection;

static gboolean
is_known_key(WsClient *client, ssh_key key)
{
    char *encoded = NULL;
    if (ssh_pki_export_pubkey_base64(key, &encoded) != SSH_OK)
        return FALSE;
    g_autofree char *line =
        g_strconcat(ssh_key_type_to_char(ssh_key_type(key)), " ", encoded, NULL);
    ssh_string_free_char(encoded);
    g_autoptr(json_object) body = json_object_new_object();
    ws_json_set_string(body, "key", line);
    g_autoptr(json_object) result =
        ws_client_call(client, "POST", "/v1/ssh/authorize", body, NULL, NULL);
    return result != NULL;
}

/* Whether the workspace exists is told when a shell is asked for. */
static void
note_login(const WsLogin *login, ssh_key key)
{
    unsigned char *hash = NULL;
    size_t size = 0;
    if (!ws_name_check(login->workspace, NULL) ||
        ssh_get_publickey_hash(key, SSH_PUBLICKEY_HASH_SHA256, &hash, &size) != SSH_OK)
        return;
    char *fingerprint = ssh_get_fingerprint_hash(SSH_PUBLICKEY_HASH_SHA256, hash, size);
    g_autofree char *peer = g_strndup(login->ends, strcspn(login->ends, " "));
    g_autofree char *path = g_strconcat("/v1/workspaces/", login->workspace, "/logins", NULL);
    g_autoptr(json_object) body = json_object_new_object();
    ws_json_set_string(body, "key", fingerprint);
    ws_json_set_string(body, "peer", peer);
    json_object_put(ws_client_call(login->client, "POST", path, body, NULL, NULL));
    ssh_string_free_char(fingerprint);
    ssh_clean_pubkey_hash(&hash);
}

/* A client first asks whether a key would do, and then signs with it, or with another. */
static int
on_key(ssh_session session, const char *user, ssh_key key, char signature, void *data)
{
    Connection *self = data;
    gboolean is_signed = signature == SSH_PUBLICKEY_STATE_VALID;
    if (self->is_logged_in || self->is_over ||
        (!is_signed && signature != SSH_PUBLICKEY_STATE_NONE) ||
        !is_known_key(self->login.client, key)) {
        self->is_over |= ++self->refused_keys >= MAX_REFUSED_KEYS;
        return SSH_AUTH_DENIED;
    }
    if (is_signed) {
        self->is_logged_in = TRUE;
        if (self->login.workspace == NULL)
            self->login.workspace = g_strdup(user);
        alarm(0);
        note_login(&self->login, key);
    }
    return SSH_AUTH_SUCCESS;
}

static ssh_channel
on_session_request(ssh_session session, void *data)
{
    Connection *self = data;
    if (!self->is_logged_in || self->shells->len >= MAX_SHELLS)
        return NULL;
    ssh_channel channel = ssh_channel_new(session);
    if (channel != NULL)
        g_ptr_array_add(self->shells, ws_shell_new(channel, &self->login));
    return channel;
}

/* Any call into libssh may read packets for any channel, so this goes on until none has. */
static void
tend_shells(Connection *self)
{
    guint64 seen = 0;
    do {
        seen = self->counter.in_packets;
        for (guint i = self->shells->len; i-- > 0;) {
            if (!ws_shell_tend(self->shells->pdata[i]))
                g_ptr_array_remove_index(self->shells, i);
        }
    } while (seen != self->counter.in_packets);
}

static gboolean
dispatch(GSource *source, GSourceFunc unused, gpointer unused_data)
{
    Connection *self = (Connection *)source;
    g_source_set_ready_time(source, -1);
    ssh_event_dopoll(self->event, 0);
    tend_shells(self);
    int status = ssh_get_status(self->session);
    self->is_over |=
        (status & (SSH_CLOSED | SSH_CLOSED_ERROR)) != 0 || !ssh_is_connected(self->session);
    g_source_modify_unix_fd(source, self->watch,
                            G_IO_IN | (status & SSH_WRITE_PENDING ? G_IO_OUT : 0));
    return G_SOURCE_CONTINUE;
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

static void
run(Connection *self)
{
    ssh_set_blocking(self->session, FALSE);
    ssh_set_counters(self->session, NULL, &self->counter);
    self->event = ssh_event_new();
    ssh_event_add_session(self->event, self->session);
    self->watch =
        g_source_add_unix_fd(&self->source, ssh_get_fd(self->session), G_IO_IN | G_IO_OUT);
    g_source_attach(&self->source, NULL);
    while (!self->is_over)
        g_main_context_iteration(NULL, TRUE);
    g_source_destroy(&self->source);
    g_ptr_array_set_size(self->shells, 0);
    ssh_event_remove_session(self->event, self->session);
    ssh_event_free(self->event);
}

void
ws_connection_serve(ssh_session session, WsClient *client, const char *name)
{
    static GSourceFuncs functions = {.dispatch = dispatch};
    Connection *self = (Connection *)g_source_new(&functions, sizeof *self);
    int fd = ssh_get_fd(session);
    self->session = session;
    self->shells = g_ptr_array_new_with_free_func((GDestroyNotify)ws_shell_free);
    self->login = (WsLogin){client, g_strdup(name), describe_ends(fd), &self->source};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    /* What has no callback, such as forwarding, libssh refuses. */
    struct ssh_server_callbacks_struct callbacks = {
        .userdata = self,
        .auth_pubkey_function = on_key,
        .channel_open_request_session_function = on_session_request,
    };
    ssh_callbacks_init(&callbacks);
    ssh_set_server_callbacks(session, &callbacks);
    ssh_set_auth_methods(session, SSH_AUTH_METHOD_PUBLICKEY);
    if (ssh_handle_key_exchange(session) == SSH_OK)
        run(self);

    ssh_disconnect(session);
    g_ptr_array_unref(self->shells);
    g_free(self->login.workspace);
    g_free(self->login.ends);
    g_source_unref(&self->source);
}
