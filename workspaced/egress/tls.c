#include "workspaced/egress/tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "common/error.h"

#define MAX_HELLO (64 * 1024)
#define HTTP_1_1 "\x08http/1.1"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL, SSL_free)

struct WsTls {
    SSL_CTX *listener; /* only reads hellos */
    SSL_CTX *server;
    SSL_CTX *client;
    gsize has_system_cas;
};

/* The extension is a list of one: its size (2 bytes), the type 0, the name's size (2), the name. */
static int
on_hello(SSL *tls, int *out_alert, void *unused)
{
    const guint8 *list = NULL;
    gsize size = 0;
    if (SSL_client_hello_get0_ext(tls, TLSEXT_TYPE_server_name, &list, &size) && size > 5 &&
        (gsize)(list[0] << 8 | list[1]) == size - 2 && list[2] == 0 &&
        (gsize)(list[3] << 8 | list[4]) == size - 5 && memchr(list + 5, '\0', size - 5) == NULL)
        *(char **)SSL_get_app_data(tls) = g_strndup((const char *)list + 5, size - 5);
    return SSL_CLIENT_HELLO_RETRY;
}

static int
on_protocols(SSL *tls, const guint8 **out_choice, guint8 *out_size, const guint8 *offered,
             guint size, void *unused)
{
    if (memmem(offered, size, HTTP_1_1, strlen(HTTP_1_1)) == NULL)
        return SSL_TLSEXT_ERR_ALERT_FATAL;
    *out_choice = (const guint8 *)&HTTP_1_1[1];
    *out_size = HTTP_1_1[0];
    return SSL_TLSEXT_ERR_OK;
}

static SSL_CTX *
context_new(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    /* HTTP says where a message ends, and many servers hang up without a word. No session is kept,
     * since all workspaces share the context. */
    SSL_CTX_set_options(context,
                        SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    return context;
}

SSL_CTX *
ws_tls_server_context_new(void)
{
    SSL_CTX *context = context_new(TLS_server_method());
    SSL_CTX_set_alpn_select_cb(context, on_protocols, NULL);
    return context;
}

WsTls *
ws_tls_new(const char *ca_file, GError **error)
{
    SSL_CTX *client = context_new(TLS_client_method());
    if (ca_file != NULL && !SSL_CTX_load_verify_file(client, ca_file)) {
        SSL_CTX_free(client);
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "egress.ca: %s cannot be read, or holds no certificate", ca_file);
    }
    WsTls *tls = g_new(WsTls, 1);
    *tls = (WsTls){SSL_CTX_new(TLS_server_method()), ws_tls_server_context_new(), client, 0};
    SSL_CTX_set_client_hello_cb(tls->listener, on_hello, NULL);
    SSL_CTX_set_verify(client, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_alpn_protos(client, (const guint8 *)HTTP_1_1, strlen(HTTP_1_1));
    return tls;
}

char *
ws_tls_read_server_name(WsTls *tls, WsLink *client, GByteArray *received, gint64 deadline_us)
{
    char *name = NULL;
    g_autoptr(SSL) reader = SSL_new(tls->listener);
    BIO *in = BIO_new(BIO_s_mem());
    SSL_set_bio(reader, in, BIO_new(BIO_s_null()));
    SSL_set_app_data(reader, &name);
    guint fed = 0;
    do {
        BIO_write(in, received->data + fed, (int)(received->len - fed));
        fed = received->len;
        ERR_clear_error();
    } while (SSL_get_error(reader, SSL_accept(reader)) == SSL_ERROR_WANT_READ && fed < MAX_HELLO &&
             ws_link_receive(client, received, 4096, deadline_us, NULL));
    return name;
}

static gboolean
shake_hands(WsLink *link, gint64 deadline_us, GError **error)
{
    for (;;) {
        ERR_clear_error();
        int result = SSL_do_handshake(link->tls);
        if (result == 1)
            return TRUE;
        if (ws_link_judge_tls(link, result) == WS_LINK_FAILED)
            break;
        if (!ws_link_await(link, NULL, deadline_us, error))
            return FALSE;
    }
    long verdict = SSL_get_verify_result(link->tls);
    if (verdict != X509_V_OK)
        return ws_fail(error, WS_ERROR_FAILED,
                       "its certificate is not trusted (%s); egress.ca in config.json adds a CA",
                       X509_verify_cert_error_string(verdict));
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    return ws_fail(error, WS_ERROR_FAILED, "TLS failed: %s",
                   reason != NULL ? reason : "the connection ended");
}

gboolean
ws_tls_accept(WsTls *tls, WsLink *client, const GByteArray *received, const WsAuthority *authority,
              const char *name, gint64 deadline_us, GError **error)
{
    BIO *replay = BIO_push(BIO_new(BIO_f_buffer()), BIO_new_socket(client->fd, BIO_NOCLOSE));
    BIO_set_buffer_read_data(replay, received->data, received->len);
    client->tls = SSL_new(tls->server);
    SSL_set_bio(client->tls, replay, BIO_new_socket(client->fd, BIO_NOCLOSE));
    SSL_set_accept_state(client->tls);
    return ws_authority_certify(authority, name, client->tls, error) &&
           shake_hands(client, deadline_us, error);
}

gboolean
ws_tls_accept_with(SSL_CTX *context, WsLink *client, gint64 deadline_us, GError **error)
{
    client->tls = SSL_new(context);
    if (client->tls == NULL || !SSL_set_fd(client->tls, client->fd))
        return ws_fail(error, WS_ERROR_FAILED, "cannot start TLS");
    SSL_set_accept_state(client->tls);
    return shake_hands(client, deadline_us, error);
}

gboolean
ws_tls_connect(WsTls *tls, WsLink *server, const char *name, gint64 deadline_us, GError **error)
{
    /* Reading them takes a while, and most daemons never need them. */
    if (g_once_init_enter(&tls->has_system_cas)) {
        SSL_CTX_set_default_verify_paths(tls->client);
        g_once_init_leave(&tls->has_system_cas, TRUE);
    }
    server->tls = SSL_new(tls->client);
    SSL_set_connect_state(server->tls);
    SSL_set_hostflags(server->tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (!SSL_set_fd(server->tls, server->fd) || !SSL_set1_host(server->tls, name) ||
        !SSL_set_tlsext_host_name(server->tls, name))
        return ws_fail(error, WS_ERROR_FAILED, "cannot start TLS");
    return shake_hands(server, deadline_us, error);
}
