#include "workspaced/egress/authority.h"

#include <openssl/x509v3.h>

#include "common/error.h"

#define DAY_S (24L * 60 * 60)
#define AUTHORITY_DAYS (30 * 365)
#define LEAF_DAYS 7

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIGNUM, BN_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_EXTENSION, X509_EXTENSION_free)

struct WsAuthority {
    EVP_PKEY *key;
    X509 *certificate;
};

typedef struct {
    int id;
    const char *value;
} Extension;

static gboolean
add_extensions(X509 *certificate, X509 *issuer, const Extension *extensions)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    for (; extensions->value != NULL; extensions++) {
        g_autoptr(X509_EXTENSION) made =
            X509V3_EXT_nconf_nid(NULL, &context, extensions->id, extensions->value);
        if (made == NULL || !X509_add_ext(certificate, made, -1))
            return FALSE;
    }
    return TRUE;
}

/* With no @issuer it signs itself. */
static X509 *
issue(const WsAuthority *issuer, EVP_PKEY *key, const char *subject, long days,
      const Extension *extensions)
{
    g_autoptr(X509) made = X509_new();
    g_autoptr(BIGNUM) serial = BN_new();
    X509 *signer = issuer != NULL ? issuer->certificate : made;
    gboolean is_made = key != NULL && X509_set_version(made, X509_VERSION_3) &&
                       BN_rand(serial, 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
                       BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(made)) &&
                       X509_gmtime_adj(X509_getm_notBefore(made), -DAY_S) &&
                       X509_gmtime_adj(X509_getm_notAfter(made), days * DAY_S) &&
                       X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                                                  (const guint8 *)subject, -1, -1, 0) &&
                       X509_set_issuer_name(made, X509_get_subject_name(signer)) &&
                       X509_set_pubkey(made, key) && add_extensions(made, signer, extensions) &&
                       X509_sign(made, issuer != NULL ? issuer->key : key, EVP_sha256());
    return is_made ? g_steal_pointer(&made) : NULL;
}

static char *
to_pem(X509 *certificate, EVP_PKEY *key)
{
    g_autoptr(BIO) out = BIO_new(BIO_s_mem());
    PEM_write_bio_X509(out, certificate);
    if (key != NULL)
        PEM_write_bio_PrivateKey(out, key, NULL, NULL, 0, NULL, NULL);
    char *text = NULL;
    long size = BIO_get_mem_data(out, &text);
    return g_strndup(text, size);
}

char *
ws_authority_generate(const char *workspace, GError **error)
{
    static const Extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"},
        {NID_subject_key_identifier, "hash"},
        {0},
    };
    g_autofree char *subject = g_strdup_printf("workspaced %.50s", workspace);
    g_autoptr(EVP_PKEY) key = EVP_EC_gen("P-256");
    g_autoptr(X509) certificate = issue(NULL, key, subject, AUTHORITY_DAYS, extensions);
    if (certificate == NULL)
        return ws_fail_null(error, WS_ERROR_FAILED, "cannot make the workspace's CA");
    return to_pem(certificate, key);
}

char *
ws_authority_generate_server(const char *names, GError **error)
{
    const Extension extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_alt_name, names},
        {NID_subject_key_identifier, "hash"},
        {0},
    };
    g_autoptr(EVP_PKEY) key = EVP_EC_gen("P-256");
    g_autoptr(X509) certificate = issue(NULL, key, "workspaced", AUTHORITY_DAYS, extensions);
    if (certificate == NULL)
        return ws_fail_null(error, WS_ERROR_FAILED, "cannot make a certificate for %s", names);
    return to_pem(certificate, key);
}

WsAuthority *
ws_authority_load(const char *pem, GError **error)
{
    g_autoptr(BIO) in = BIO_new_mem_buf(pem, -1);
    g_autoptr(WsAuthority) authority = g_new0(WsAuthority, 1);
    authority->certificate = PEM_read_bio_X509(in, NULL, NULL, NULL);
    authority->key = PEM_read_bio_PrivateKey(in, NULL, NULL, NULL);
    if (authority->certificate == NULL || authority->key == NULL)
        return ws_fail_null(error, WS_ERROR_CORRUPT, "the workspace's CA is damaged");
    return g_steal_pointer(&authority);
}

void
ws_authority_free(WsAuthority *authority)
{
    EVP_PKEY_free(authority->key);
    X509_free(authority->certificate);
    g_free(authority);
}

char *
ws_authority_certificate(const WsAuthority *authority)
{
    return to_pem(authority->certificate, NULL);
}

gboolean
ws_authority_certify(const WsAuthority *authority, const char *name, SSL *tls, GError **error)
{
    g_autofree char *alternative = g_strconcat("DNS:", name, NULL);
    const Extension extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_alt_name, alternative},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid"},
        {0},
    };
    g_autofree char *subject = g_strndup(name, 64);
    g_autoptr(EVP_PKEY) key = EVP_EC_gen("P-256");
    g_autoptr(X509) certificate = issue(authority, key, subject, LEAF_DAYS, extensions);
    return (certificate != NULL && SSL_use_certificate(tls, certificate) &&
            SSL_use_PrivateKey(tls, key)) ||
           ws_fail(error, WS_ERROR_FAILED, "cannot make a certificate for %s", name);
}
