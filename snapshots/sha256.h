/* SHA-256 from libcrypto, which uses the processor's instructions for it; GLib's does not. */
#pragma once
#include "snapshots/entry.h"

typedef struct evp_md_ctx_st WsSha256;

WsSha256 *ws_sha256_new(void);
void ws_sha256_free(WsSha256 *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsSha256, ws_sha256_free)

void ws_sha256_add(WsSha256 *self, const void *data, gsize size);
void ws_sha256_finish(WsSha256 *self, char out_hex[WS_CHECKSUM_SIZE]);

/* All of that in one call. */
void ws_sha256(const void *data, gsize size, char out_hex[WS_CHECKSUM_SIZE]);
