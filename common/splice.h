/* Joins a stream of the channel to a socket, in both directions, on the main loop. The end of one
 * direction is a half-close; a stream that closes without having ended is a reset. */
#pragma once
#include "common/channel.h"

typedef struct WsSplice WsSplice;

/* The splice is gone after this. @stream is NULL if the peer closed it; otherwise it is closed when
 * this returns. @is_clean: both directions reached their end. */
typedef void (*WsSpliceDone)(WsStream *stream, gboolean is_clean, gpointer data);

/* Takes @stream and @fd. @done may be NULL, and is called only from the main loop. */
WsSplice *ws_splice_new(WsStream *stream, int fd, WsSpliceDone done, gpointer data);

/* Makes the end of the socket's data a reset for the peer. */
void ws_splice_spoil(WsSplice *splice);

/* Closes a TCP socket so that its peer sees a reset, not an end. */
void ws_socket_reset(int fd);
