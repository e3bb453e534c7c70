/* What the caller of `up` or `rebuild` brings to the making of its images. None of it is stored. */
#pragma once
#include <glib.h>

typedef struct {
    gboolean reads_host; /* --image may be a path on this host */
    gboolean is_trusted; /* it may name registries and tarballs at this host's closed addresses */
    GPtrArray *logins;   /* WsRegistryLogins, or NULL */
    int upload_fd;       /* the files of an --image that starts with "upload:", or -1 */
} WsImageGrants;
