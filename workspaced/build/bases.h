/* Base images in a builder's Docker. `docker load` and `docker save` would each hash all of one
 * several times, which takes minutes when emulated. So Docker gets a stand-in (see
 * snapshots/archive.h), whose folder in overlay2 is then filled with the real files. Builds see
 * those, while `docker save` still writes the stand-in. */
#pragma once
#include "workspaced/build/builder.h"

/* The name that @image has there once it is loaded. */
char *ws_base_tag(const WsImage *image);

/* Loads @image unless that has been done, and also names it @name. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_base_load(const WsBuildSite *site, WsBuilder *builder, const WsImage *image,
                      const char *name, GError **error);
