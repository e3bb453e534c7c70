/* Where an image is, parsed from untrusted text. */
#pragma once
#include <glib.h>

typedef enum {
    WS_REFERENCE_REGISTRY,
    WS_REFERENCE_LAYOUT,  /* oci:DIR[:TAG] */
    WS_REFERENCE_ARCHIVE, /* docker-archive:FILE */
} WsReferenceKind;

typedef struct {
    WsReferenceKind kind;
    char *location;       /* "host/repository" in full, or an absolute path */
    char *tag;            /* or NULL; a registry's image has either this or a digest */
    char *digest;         /* or NULL */
    gboolean is_loopback; /* the registry is on this machine */
} WsReference;

/* Any text that does not start with one of the two local prefixes must be a registry name. */
G_GNUC_WARN_UNUSED_RESULT
WsReference *ws_reference_parse(const char *text, GError **error);
void ws_reference_free(WsReference *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsReference, ws_reference_free)

/* The name in full, with its transport, as skopeo takes it. A @digest picks one manifest of a
 * registry's image; it may be NULL. */
char *ws_reference_format(const WsReference *self, const char *digest);

/* The hex part of a well-formed "sha256:..." @digest, borrowed; otherwise NULL. */
const char *ws_digest_hex(const char *digest);
