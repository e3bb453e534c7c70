/* Getting a workspace's image, for its creation or a rebuild. */
#pragma once
#include "workspaced/build/grants.h"
#include "workspaced/core/core.h"
#include "workspaced/core/records.h"

typedef struct {
    int source_fd;     /* the source as from ws_tar_pack(), or -1 */
    gboolean pull;     /* ask registries even for what is in the store */
    gboolean no_cache; /* build even what has been built */
    const WsImageGrants *grants;
} WsProvision;

/* Completes the plan of @record, and gives it an image and perhaps a source alias. Nothing is
 * saved. The caller holds the core's images for as long as it needs those that were made. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_provision(const WsTask *task, WsRecord *record, const WsProvision *provision,
                      GError **error);

/* The plan for @order on the image that @record has. Nothing is fetched or built. */
WsPlan *ws_provision_replan(WsStore *store, const WsRecord *record, const WsOrder *order,
                            GError **error);

void ws_provision_warn(const WsTask *task, const WsPlan *plan);
