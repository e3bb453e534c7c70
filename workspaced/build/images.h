/* From a plan to the image that it asks for. */
#pragma once
#include "devcontainer/plan.h"
#include "workspaced/build/builder.h"

/* Fetches or builds the image, installs the Features, and completes @plan. */
WsImage *ws_images_make(const WsBuildSite *site, WsPlan *plan, GError **error);
