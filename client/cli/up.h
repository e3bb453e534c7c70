/* The part of `up` that makes a new workspace. */
#pragma once
#include "client/cli/up-flags.h"
#include "devcontainer/source.h"

/* Reads @source, which may be NULL, sends it with the @repos of ws_repos_new(), and gives the
 * workspace. It completes the order of @flags. @cli must be connected. */
json_object *ws_up_create(WsCli *cli, const char *name, const WsUpFlags *flags, WsSource *source,
                          const GPtrArray *repos, GError **error);
