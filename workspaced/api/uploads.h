/* Sources on their way into a new workspace. Each is a nameless file, so a crash leaves none. */
#pragma once
#include <libsoup/soup.h>

#include "workspaced/api/guard.h"

typedef struct WsUploads WsUploads;

WsUploads *ws_uploads_new(const char *folder);

/* Stores the body of @message, whose headers have just come, and answers with its id. The
 * uploads that a user has waiting may be as large as their quota for disk. @permit is the
 * message's. */
void ws_uploads_receive(WsUploads *uploads, SoupServerMessage *message, const WsPermit *permit);

/* The upload's file, at its start, or -1. The @user who sent it can take it once, on any thread. */
int ws_uploads_take(WsUploads *uploads, const char *user, const char *id, GError **error);

/* The same for each of @ids, which may be NULL, as an array that closes them; or NULL. */
GArray *ws_uploads_take_all(WsUploads *uploads, const char *user, GStrv ids, GError **error);
