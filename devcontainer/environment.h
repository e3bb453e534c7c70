/* Lists of NAME=VALUE, and how a plan's lists become the environment of a process. */
#pragma once
#include "devcontainer/variables.h"

/* Whether @entry is NAME=VALUE, with a name that is not empty. */
gboolean ws_env_is_assignment(const char *entry);

/* Puts the entries of @above into *@env, each in the place of any with the same name. Either list
 * may be NULL; *@env is not afterwards. A bare NAME is an entry like any other. */
void ws_env_overlay(GStrv *env, const char *const *above);

/* The same for one NAME=VALUE, and a list that is not NULL and has no bare NAME. */
void ws_env_put(GStrv *env, const char *entry);

/* What ${containerEnv:...} sees: @defaults, the image's ENV, --env-file or the Compose service's,
 * and containerEnv. */
GStrv ws_env_of_container(WsExpansion *expansion, const WsPlan *plan, const char *const *defaults);

/* ws_plan_environment(), for a caller that wants to know how the expansion went. */
GStrv ws_env_of_remote(WsExpansion *expansion, const WsPlan *plan, const char *const *defaults,
                       const char *const *probed);
