#include "workspaced/api/identity.h"

#include <openssl/err.h>
#include <unistd.h>

#include "common/error.h"
#include "common/files.h"
#include "common/places.h"
#include "workspaced/egress/authority.h"
#include "workspaced/egress/tls.h"

#define OWN_FOLDER "tls"
#define OWN_FILE OWN_FOLDER "/server.pem" /* with its key, so that the two appear at once */

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL_CTX, SSL_CTX_free)

/* A pin needs no name. These are for a client that takes the certificate as its CA. */
static char *
list_names(GInetSocketAddress *listen)
{
    GString *names = g_string_new("DNS:localhost,IP:127.0.0.1,IP:::1");
    if (g_regex_match_simple("\\A[A-Za-z0-9.-]+\\z", g_get_host_name(), G_REGEX_RAW, 0))
        g_string_append_printf(names, ",DNS:%s", g_get_host_name());
    GInetAddress *address = g_inet_socket_address_get_address(listen);
    g_autofree char *text = g_inet_address_to_string(address);
    if (!g_inet_address_get_is_any(address))
        g_string_append_printf(names, ",IP:%s", text);
    return g_string_free(names, FALSE);
}

static gboolean
ensure_own(const char *path, GInetSocketAddress *listen, GError **error)
{
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return TRUE;
    g_autofree char *folder = ws_home_path(OWN_FOLDER);
    g_autofree char *names = list_names(listen);
    g_autofree char *pem = ws_authority_generate_server(names, error);
    return pem != NULL && ws_make_folder(folder, error) && ws_publish_file(path, pem, error);
}

/* Else OpenSSL would ask a terminal. */
static int
refuse_passphrase(char *buffer, int size, int is_writing, void *unused)
{
    return -1;
}

static gboolean
use_files(SSL_CTX *context, const char *certificate, const char *key, GError **error)
{
    if (access(certificate, R_OK) < 0)
        return ws_fail_errno(error, "cannot read the API's certificate %s", certificate);
    if (access(key, R_OK) < 0)
        return ws_fail_errno(error, "cannot read the API's key %s", key);
    SSL_CTX_set_default_passwd_cb(context, refuse_passphrase);
    if (!SSL_CTX_use_certificate_chain_file(context, certificate))
        return ws_fail(error, WS_ERROR_INVALID, "%s holds no usable certificate in PEM",
                       certificate);
    return (SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) &&
            SSL_CTX_check_private_key(context)) ||
           ws_fail(error, WS_ERROR_INVALID,
                   "%s does not hold the key of %s, in PEM and with no passphrase", key,
                   certificate);
}

SSL_CTX *
ws_identity_load(const WsApiSettings *settings, GError **error)
{
    g_autoptr(SSL_CTX) context = ws_tls_server_context_new();
    g_autofree char *own = ws_home_path(OWN_FILE);
    gboolean is_loaded =
        settings->certificate != NULL
            ? use_files(context, settings->certificate, settings->key, error)
            : ensure_own(own, settings->address, error) && use_files(context, own, own, error);
    ERR_clear_error();
    return is_loaded ? g_steal_pointer(&context) : NULL;
}

char *
ws_identity_fingerprint(SSL_CTX *context)
{
    guint8 *der = NULL;
    int size = i2d_X509(SSL_CTX_get0_certificate(context), &der);
    g_autofree char *hex = g_compute_checksum_for_data(G_CHECKSUM_SHA256, der, MAX(size, 0));
    OPENSSL_free(der);
    return g_strconcat("sha256:", hex, NULL);
}
