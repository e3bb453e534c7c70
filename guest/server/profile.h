/* Keeps a login shell from dropping the image's PATH. */
#pragma once
#include <glib.h>

/* @text of an /etc/profile, with each line that sets PATH to a fixed value doing so only if it is
 * empty. */
char *ws_profile_keep_path(const char *text);
