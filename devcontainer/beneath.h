/* Reading the files of a source, whose links may lead anywhere. @root is a path with no link in it,
 * and @path is relative to it. */
#pragma once
#include <glib.h>

/* realpath(). */
char *ws_real_path(const char *path, GError **error);

/* Whether there is an entry at @path, even if it is a link to nothing. */
gboolean ws_beneath_exists(const char *root, const char *path);

/* The real path of @path. It is WS_ERROR_DENIED if that is outside @root. */
char *ws_beneath_resolve(const char *root, const char *path, GError **error);

/* The first @limit bytes of the regular file at @path. */
GBytes *ws_beneath_read(const char *root, const char *path, gsize limit, GError **error);

/* The first @limit bytes from @fd, which is called @name in an error. */
GBytes *ws_read_start(int fd, const char *name, gsize limit, GError **error);
