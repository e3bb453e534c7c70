/* `fsck`: checks the catalog, the layers and every commit that is needed. It mends nothing. */
#pragma once
#include "workspaced/core/core.h"

typedef struct {
    const char *part;  /* "catalog", "layer", "commit" or "ref" */
    char *workspace;   /* or NULL */
    gint64 checkpoint; /* or 0 */
    char *text;
} WsDamage;

/* WsDamages; none if all is well. */
GPtrArray *ws_fsck(const WsTask *task, GError **error);
