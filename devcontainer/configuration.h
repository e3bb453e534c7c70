/* A config as the reference implementation prints it. */
#pragma once
#include "devcontainer/jsonc.h"
#include "devcontainer/plan.h"

/* Expands the host's variables in the JSON of @config, moves the deprecated settings for VS Code
 * to their new place, and gives a reference to it. */
json_object *ws_configuration_make(const WsJsonc *config, const WsPlan *plan);
