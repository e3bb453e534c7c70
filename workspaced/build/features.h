/* Installs a config's Features on an image. */
#pragma once
#include "devcontainer/plan.h"
#include "workspaced/build/builder.h"

/* Gives @base with the Features of @plan, which has some, installed, and with their fragments at
 * the end of its metadata label. No builder starts if the store has the result of the same inputs.
 */
WsImage *ws_features_install(const WsBuildSite *site, const WsPlan *plan, const WsImage *base,
                             GError **error);
