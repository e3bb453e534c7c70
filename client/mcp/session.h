/* What the operator has decided for one run of the server, and the little that its calls share. */
#pragma once
#include "client/mcp/fence.h"
#include "client/mcp/shelf.h"
#include "client/server.h"
#include "common/order.h"

typedef struct {
    const WsServer *server;
    const char *pinned;     /* the only workspace that may be reached, or NULL */
    const WsFence *fence;   /* NULL if no folder is given */
    const WsOrder *order;   /* the image and the settings of new workspaces */
    gboolean allows_delete; /* of those that were made in this run */
    gsize page_size;
    const char *id; /* random */

    WsShelf *shelf;
} WsMcpSession;
