/* Where a Feature is, parsed from the text of a config or of another Feature. */
#pragma once
#include <glib.h>

typedef enum {
    WS_FEATURE_LOCAL,
    WS_FEATURE_OCI,
    WS_FEATURE_TARBALL,
    WS_FEATURE_RELEASE, /* a tarball in a release on GitHub */
} WsFeatureKind;

typedef struct {
    WsFeatureKind kind;
    char *text; /* as written */

    /* The same for all versions: "./" and a path from the source's top, "host/namespace/id", a URL,
     * or "owner/repository/id". */
    char *name;
    char *tag;    /* or NULL; an OCI reference has either this or a digest */
    char *digest; /* or NULL */

    /* For an old id that has become an option of the Feature @name: that option. Else NULL. */
    const char *option;
} WsFeatureReference;

/* @config_path is as in a plan: a local Feature's path starts in its folder. */
WsFeatureReference *ws_feature_reference_parse(const char *text, const char *config_path,
                                               GError **error);
void ws_feature_reference_free(WsFeatureReference *reference);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsFeatureReference, ws_feature_reference_free)

/* Its one spelling, with the version. */
char *ws_feature_reference_format(const WsFeatureReference *reference);

/* The URLs at which a tarball or a release may be, in the order in which to try them. */
GStrv ws_feature_reference_urls(const WsFeatureReference *reference);

/* Whether @text is "sha256:" and 64 hex digits. */
gboolean ws_feature_is_digest(const char *text);
