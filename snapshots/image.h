/* Container images as commits. */
#pragma once
#include "common/progress.h"
#include "snapshots/store.h"

typedef struct {
    char *digest;   /* of the manifest for this architecture: "sha256:..." */
    char *commit;   /* the image under /rootfs, beside an empty /volumes and /docker */
    char *user;     /* NULL if the image names none */
    GStrv env;      /* "NAME=value"; never NULL */
    char *metadata; /* the devcontainer.metadata label, or NULL */
} WsImage;

void ws_image_free(WsImage *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsImage, ws_image_free)

typedef struct {
    /* A registry name, oci:DIR[:TAG] or docker-archive:FILE. The last two read the host's files:
     * whether the author of the reference may do that is for the caller to decide. */
    const char *reference;
    const char *scratch_folder; /* exists; downloads pass through it */
    gboolean pull;              /* ask the registry even if the name is in the store */
} WsImageRequest;

/* Brings an image into the store, under refs below images/, unless it is there already.
 *
 * WS_ERROR_INVALID: a bad reference, or a layer that no filesystem could hold. _NOT_FOUND: no such
 * image. _UNAVAILABLE: the registry does not answer. _UNSUPPORTED: another architecture.
 * _CORRUPT: a digest does not match. */
G_GNUC_WARN_UNUSED_RESULT
WsImage *ws_image_get(WsStore *store, const WsImageRequest *request, const WsProgress *progress,
                      GCancellable *cancellable, GError **error);
