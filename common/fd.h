/* File descriptors: scoped ownership, and blocking reads and writes that do not stop short. */
#pragma once
#include <glib.h>

/* Closes *@fd unless it is negative, and sets it to -1. Keeps errno. */
void ws_fd_clear(int *fd);

/* GLib has this only from 2.76. */
#define ws_autofd __attribute__((cleanup(ws_fd_clear)))

void ws_fd_set_nonblocking(int fd);

/* Writes all of @data, waiting even if @fd is non-blocking. On failure errno says why. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_fd_write_all(int fd, const void *data, gsize size);

/* Reads @size bytes, or fewer at the end of the file. Returns the count, or -1 with errno. */
G_GNUC_WARN_UNUSED_RESULT
gssize ws_fd_read_all(int fd, void *data, gsize size);

/* The monotonic time @timeout_ms from now. */
gint64 ws_deadline_in(gint64 timeout_ms);

/* Waits for the poll() @events until the monotonic time @deadline_us; then errno is ETIMEDOUT. */
gboolean ws_fd_wait(int fd, short events, gint64 deadline_us);
