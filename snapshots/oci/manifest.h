/* An image's JSON documents, in their OCI and Docker forms. All digests given out are well-formed.
 */
#pragma once
#include "snapshots/image.h"

typedef struct {
    char *digest;
    char *config;      /* its digest */
    GPtrArray *layers; /* their digests, bottom first */
    guint64 size;      /* of all layers, as claimed */
} WsManifest;

void ws_manifest_free(WsManifest *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsManifest, ws_manifest_free)

/* Gets the document with this @digest, verified. */
typedef GBytes *(*WsManifestFetch)(gconstpointer data, const char *digest, GError **error);

/* Parses @document, and if it is an index, follows it to the manifest for this machine. */
G_GNUC_WARN_UNUSED_RESULT
WsManifest *ws_manifest_resolve(GBytes *document, WsManifestFetch fetch, gconstpointer data,
                                GError **error);

/* The digest that the index.json of a layout has for @tag. Without a tag there must be only one. */
G_GNUC_WARN_UNUSED_RESULT
char *ws_manifest_find_tag(GBytes *index, const char *tag, GError **error);

/* An image with no digest and no commit. Refuses another platform. */
G_GNUC_WARN_UNUSED_RESULT
WsImage *ws_image_parse_config(const char *config, GError **error);
