/* Holds each user to their quotas. A quota refuses what would pass it, and takes nothing away. */
#pragma once
#include "workspaced/core/core.h"
#include "workspaced/core/records.h"
#include "workspaced/core/users.h"

/* Has the runtime's capacity count each VM for the owner of its workspace. */
void ws_quotas_govern(WsCore *core);

/* Saves @record, which is new or has grown, unless its owner is disabled or has no room for it. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_quotas_admit(WsCatalog *catalog, const WsRecord *record, GError **error);

/* Fails with WS_ERROR_TOO_LARGE if the VM of @record could not start even as its owner's only one.
 */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_quotas_check_size(WsCatalog *catalog, const WsRecord *record, GError **error);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_quotas_measure(WsCore *core, const char *user, gint64 out_used[WS_QUOTA_COUNT],
                           GError **error);
