/* Unix sockets at paths of any length, and the options for TCP. */
#pragma once
#include <glib.h>

/* A path for the socket at @path that fits a socket address, for as long as @out_folder is open.
 * That is -1 if @path itself fits, which then needs no /proc. */
char *ws_socket_short_path(const char *path, int *out_folder, GError **error);

/* Each gives a descriptor, or -1. Listening replaces whatever is at @path. */
int ws_socket_listen(const char *path, GError **error);
int ws_socket_connect(const char *path, GError **error);

/* Sends @text, which must be short and not empty, with a copy of @fd. On failure errno says why. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_socket_send_fd(int socket_fd, const char *text, int fd);

/* For a TCP socket: small writes go out at once, and a peer that has vanished is noticed within
 * two minutes. */
void ws_socket_tune_tcp(int fd);
