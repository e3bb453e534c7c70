/* Before a backup, which holds only commits: the present state of a workspace as a checkpoint. */
#pragma once
#include "workspaced/core/core.h"
#include "workspaced/core/records.h"

/* Makes one, unless the latest holds that state. Waits for its turn only so long. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_present_record(const WsTask *task, const WsRecord *record, GError **error);
