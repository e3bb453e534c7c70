/* Looks at the head of a request before libsoup does. That answers a malformed one with no reason,
 * an oversized one not at all, and carries out one that was cut short. For the main loop. */
#pragma once
#include <libsoup/soup.h>

/* For the first @message of a connection, when its request has started. */
void ws_doorstep_watch(SoupServerMessage *message);

/* Whether the caller will send nothing more. */
gboolean ws_doorstep_has_ended(SoupServerMessage *message);

/* Answers with @error though the request has not been read, which libsoup cannot. The rest of it is
 * thrown away as it comes, for a client that reads only once it has written. */
void ws_doorstep_refuse(SoupServerMessage *message, const GError *error);
