#include "ssh-gateway/connection.h"

#include <libssh/callbacks.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/text.h"
#include "ssh-gateway/keys.h"
#include "ssh-gateway/shell.h"

#define MAX_REFUSALS 20
#define MAX_SHELLS 128
#define MAX_UNANSWERED_KEEPALIVES 4

/* How long a login that is over stays, so that its shells can say why and give their status. One
 * that never opened may have yet to be asked for a shell. */
#define PARTING_MS 1000
#define UNOPENED_PARTING_MS 5000

typedef struct {
    GSource source;
    gpointer watch;
    ssh_session session;
    ssh_event event;
    struct ssh_counter_struct counter;
    gboolean is_over;

    WsLogin login;
    gboolean has_name;
    guint refusals;
    GPtrArray *shells;
    WsForwards *forwards;

    guint keepalive_ms;
    guint64 packets_heard;
    gint64 keepalive_us; /* when the next is due */
    guint unanswered;
    gint64 parting_us; /* when a login that is over is cut off; 0 before */
} Connection;

static void
count_refusal(Connection *self)
{
    if (++self->refusals < MAX_REFUSALS)
        return;
    ws_login_end(&self->login, "too many tries to log in; name the key with -i and IdentitiesOnly");
    self->is_over = TRUE;
}

static gboolean
log_in(Connection *self, const char *user, ssh_key key)
{
    if (!self->has_name) {
        g_free(self->login.workspace);
        self->login.workspace = g_strdup(user);
    }
    if (!ws_key_log_in(&self->login, key))
        return FALSE;
    alarm(0);
    ws_login_begin(&self->login);
    return TRUE;
}

/* A client first asks whether a key would do, and then signs with it, or with another. */
static int
on_key(ssh_session session, const char *user, ssh_key key, char signature, void *data)
{
    Connection *self = data;
    if (!self->login.is_known && !self->is_over &&
        (signature == SSH_PUBLICKEY_STATE_VALID
             ? log_in(self, user, key)
             : signature == SSH_PUBLICKEY_STATE_NONE && ws_key_is_known(self->login.client, key)))
        return SSH_AUTH_SUCCESS;
    count_refusal(self);
    return SSH_AUTH_DENIED;
}

static ssh_channel
on_session_request(ssh_session session, void *data)
{
    Connection *self = data;
    if (!self->login.is_known || self->is_over || self->shells->len >= MAX_SHELLS)
        return NULL;
    ssh_channel channel = ssh_channel_new(session);
    if (channel != NULL)
        g_ptr_array_add(self->shells, ws_shell_new(channel, &self->login, self->forwards));
    return channel;
}

/* All that has no callback of its own. With 1, libssh gives its default answer: mostly a refusal.
 */
static int
on_message(ssh_session session, ssh_message message, void *data)
{
    Connection *self = data;
    if (ssh_message_type(message) == SSH_REQUEST_AUTH)
        count_refusal(self);
    return !self->login.is_known || self->is_over || !ws_forwards_serve(self->forwards, message);
}

/* libssh never says whether one was answered, so any packet counts as that. */
static void
tend_keepalive(Connection *self)
{
    if (self->packets_heard != self->counter.in_packets || !self->login.is_known) {
        self->packets_heard = self->counter.in_packets;
        self->unanswered = 0;
    } else if (g_get_monotonic_time() < self->keepalive_us) {
        return;
    } else if (self->unanswered++ < MAX_UNANSWERED_KEEPALIVES) {
        /* The first call may only collect the answer to the last one. */
        ssh_send_keepalive(self->session);
        ssh_send_keepalive(self->session);
    } else {
        ws_login_end(&self->login, "the client has stopped answering");
        self->is_over = TRUE;
    }
    self->keepalive_us = ws_deadline_in(self->keepalive_ms);
}

/* Any call into libssh may read packets for any channel, so this goes on until none has. */
static void
tend_channels(Connection *self)
{
    guint64 seen = 0;
    do {
        seen = self->counter.in_packets;
        tend_keepalive(self);
        for (guint i = self->shells->len; i-- > 0;) {
            if (!ws_shell_tend(self->shells->pdata[i]))
                ws_shell_free(g_ptr_array_steal_index(self->shells, i));
        }
        ws_forwards_tend(self->forwards);
    } while (seen != self->counter.in_packets && !self->is_over);
}

static void
tend_parting(Connection *self)
{
    if (self->login.end != NULL && self->parting_us == 0)
        self->parting_us =
            ws_deadline_in(self->login.has_opened ? PARTING_MS : UNOPENED_PARTING_MS);
    self->is_over |= self->parting_us != 0 && g_get_monotonic_time() >= self->parting_us;
}

static gboolean
dispatch(GSource *source, GSourceFunc unused, gpointer unused_data)
{
    Connection *self = (Connection *)source;
    g_source_set_ready_time(source, -1);
    ssh_event_dopoll(self->event, 0);
    tend_channels(self);
    tend_parting(self);
    int status = ssh_get_status(self->session);
    self->is_over |=
        (status & (SSH_CLOSED | SSH_CLOSED_ERROR)) != 0 || !ssh_is_connected(self->session);
    g_source_modify_unix_fd(source, self->watch,
                            G_IO_IN | (status & SSH_WRITE_PENDING ? G_IO_OUT : 0));
    if (g_source_get_ready_time(source) < 0)
        g_source_set_ready_time(source,
                                self->parting_us != 0 ? self->parting_us : self->keepalive_us);
    return G_SOURCE_CONTINUE;
}

/* libssh writes the last packet only if it knows that it can. */
static void
prepare_last_words(Connection *self)
{
    g_autofree char *reason = ws_text_escape_name(self->login.end);
    ssh_session_set_disconnect_message(self->session, reason);
    ssh_blocking_flush(self->session, PARTING_MS);
    if (ws_fd_wait(ssh_get_fd(self->session), POLLOUT, ws_deadline_in(PARTING_MS)))
        ssh_set_fd_towrite(self->session);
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
    while (self->shells->len > 0)
        ws_shell_free(g_ptr_array_steal_index(self->shells, self->shells->len - 1));
    g_clear_pointer(&self->forwards, ws_forwards_free);
    if (self->login.end != NULL)
        prepare_last_words(self);
    ssh_event_remove_session(self->event, self->session);
    ssh_event_free(self->event);
}

/* Closing with bytes unread would reset the connection, and could take the last words with it.
 * libssh leaves open a descriptor that is among its options. */
static void
hang_up(ssh_session session)
{
    int fd = ssh_get_fd(session);
    ssh_options_set(session, SSH_OPTIONS_FD, &fd);
    ssh_disconnect(session);
    if (shutdown(fd, SHUT_WR) < 0)
        return;
    char unheard[4096];
    gint64 deadline_us = ws_deadline_in(PARTING_MS);
    while (g_get_monotonic_time() < deadline_us && ws_fd_wait(fd, POLLIN, deadline_us) &&
           read(fd, unheard, sizeof unheard) > 0)
        continue;
}

void
ws_connection_serve(ssh_session session, WsClient *client, const WsConnectionSpec *spec)
{
    static GSourceFuncs functions = {.dispatch = dispatch};
    Connection *self = (Connection *)g_source_new(&functions, sizeof *self);
    self->session = session;
    self->shells = g_ptr_array_new();
    self->login = (WsLogin){client, g_strdup(spec->name), g_strdup(spec->ends), &self->source,
                            .notices = g_string_new(NULL)};
    self->has_name = spec->name != NULL;
    self->keepalive_ms = spec->keepalive_ms;
    self->forwards = ws_forwards_new(&self->login, session);

    struct ssh_server_callbacks_struct callbacks = {
        .userdata = self,
        .auth_pubkey_function = on_key,
        .channel_open_request_session_function = on_session_request,
    };
    ssh_callbacks_init(&callbacks);
    ssh_set_server_callbacks(session, &callbacks);
    ssh_set_message_callback(session, on_message, self);
    ssh_set_auth_methods(session, SSH_AUTH_METHOD_PUBLICKEY);
    if (ssh_handle_key_exchange(session) == SSH_OK)
        run(self);

    hang_up(session);
    g_clear_pointer(&self->forwards, ws_forwards_free);
    g_ptr_array_unref(self->shells);
    ws_login_clear(&self->login);
    g_source_unref(&self->source);
}
