/* The forms of --image that stand for files. */
#pragma once
#include <glib.h>
#include <string.h>

/* Before either form: the caller sends the files, and the path is only their name. */
#define WS_UPLOAD_PREFIX "upload:"

/* Whether @image is oci:DIR[:TAG] or docker-archive:FILE. */
static inline gboolean
ws_image_is_path(const char *image)
{
    return g_str_has_prefix(image, "oci:") || g_str_has_prefix(image, "docker-archive:");
}

static inline gboolean
ws_image_is_upload(const char *image)
{
    return g_str_has_prefix(image, WS_UPLOAD_PREFIX) &&
           ws_image_is_path(image + strlen(WS_UPLOAD_PREFIX));
}
