/* A mount as Docker is asked for it, and what stands for it in a workspace, which sees nothing of
 * the host but the copies that the caller has granted. */
#pragma once
#include "devcontainer/plan.h"

/* Borrows its strings, of which any may be NULL. */
typedef struct {
    const char *type;   /* bind, tmpfs or volume, which is the default */
    const char *source; /* a volume's name, or a path on the host or relative to the source's top */
    const char *target;
    const char *subpath; /* the part of a volume that is wanted */
    gboolean is_read_only;
    gboolean is_source_unknown; /* it has a variable of the host that was not granted */
} WsMountRequest;

/* Gives NULL for a mount that is skipped. What is skipped or stood in for adds a warning to @plan.
 * Warnings and errors start with @where and a colon. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_mount_resolve(WsPlan *plan, const WsMountRequest *request, const char *where,
                          WsMount **out_mount, GError **error);

/* Whether @mount shows all of the source, and lets it be changed. */
gboolean ws_mount_is_source(const WsMount *mount);
