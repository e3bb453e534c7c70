/* runArgs: the flags of `docker run`. Each is honoured, or makes no difference in a VM of one's
 * own, or is skipped with a warning. */
#pragma once
#include "devcontainer/reader.h"

/* For after the other properties, whose user, variables and mounts these beat. */
gboolean ws_config_read_run_args(WsConfigReader *reader, const WsJsonc *node, GError **error);

/* Warns if the security option @text asks for a restriction, as none is made. */
gboolean ws_config_add_security_option(WsConfigReader *reader, WsPlace place, const char *text,
                                       GError **error);
