#include "snapshots/sha256.h"

#include <openssl/evp.h>
#include <ostree.h>

WsSha256 *
ws_sha256_new(void)
{
    EVP_MD_CTX *self = EVP_MD_CTX_new();
    if (self == NULL || !EVP_DigestInit_ex(self, EVP_sha256(), NULL))
        g_error("libcrypto has no SHA-256");
    return self;
}

void
ws_sha256_free(WsSha256 *self)
{
    EVP_MD_CTX_free(self);
}

void
ws_sha256_add(WsSha256 *self, const void *data, gsize size)
{
    EVP_DigestUpdate(self, data, size);
}

void
ws_sha256_finish(WsSha256 *self, char out_hex[WS_CHECKSUM_SIZE])
{
    guchar digest[EVP_MAX_MD_SIZE];
    EVP_DigestFinal_ex(self, digest, NULL);
    ostree_checksum_inplace_from_bytes(digest, out_hex);
}

void
ws_sha256(const void *data, gsize size, char out_hex[WS_CHECKSUM_SIZE])
{
    g_autoptr(WsSha256) self = ws_sha256_new();
    ws_sha256_add(self, data, size);
    ws_sha256_finish(self, out_hex);
}
