/* The files with which stock ssh reaches workspaces. They are in the state folder, or, for a
 * caller with a token, among the user's settings. */
#pragma once
#include "client/cli/cli.h"

#define WS_SSH_SUFFIX ".workspace"

/* Makes and registers the user's key, trusts the gateway's, and writes a config that uses both.
 * Gives that config's text, and its path in @out_path. */
char *ws_ssh_files_prepare(WsCli *cli, char **out_path, GError **error);

/* Has ~/.ssh/config include the file at @path, before all else. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_ssh_files_install(const char *path, GError **error);
