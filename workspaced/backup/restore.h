/* Making the state folder of a backup. The caller holds the daemon's lock. */
#pragma once
#include "common/progress.h"

/* The state folder must be empty, but for a config.json, which is kept. All that is read from
 * @backup is checked, and a failure leaves the state folder as it was. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_restore_backup(const char *backup, const WsProgress *progress, GError **error);

/* Fails if a restore was cut short in the state folder. Another may then be made there. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_restore_check_finished(GError **error);
