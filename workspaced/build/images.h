/* From a plan to the image that it asks for. */
#pragma once
#include "devcontainer/plan.h"
#include "workspaced/build/builder.h"

/* Fetches or builds the image, installs the Features, and completes @plan. With Compose,
 * *@out_services may be set to WsServiceImages, even on failure. */
WsImage *ws_images_make(const WsBuildSite *site, WsPlan *plan, GPtrArray **out_services,
                        GError **error);
