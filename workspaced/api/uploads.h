/* Sources on their way into a new workspace. Each is a nameless file, so a crash leaves none. */
#pragma once
#include <libsoup/soup.h>

typedef struct WsUploads WsUploads;

WsUploads *ws_uploads_new(const char *folder);

/* Stores the body of @message, whose headers have just come, and answers with its id. */
void ws_uploads_receive(WsUploads *uploads, SoupServerMessage *message);

/* The upload's file, at its start, or -1. It can be taken once, on any thread. */
int ws_uploads_take(WsUploads *uploads, const char *id, GError **error);

/* The same for each of @ids, which may be NULL, as an array that closes them; or NULL. */
GArray *ws_uploads_take_all(WsUploads *uploads, GStrv ids, GError **error);
