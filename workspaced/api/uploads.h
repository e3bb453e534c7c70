/* Sources on their way into a new workspace. Each is a nameless file, so a crash leaves none. */
#pragma once
#include <libsoup/soup.h>

#include "workspaced/api/guard.h"

typedef struct WsUploads WsUploads;

WsUploads *ws_uploads_new(const char *folder);

/* One that is arriving, on the main loop, while @permit lasts. The uploads that a user has waiting
 * may be as large as their quota for disk. */
typedef struct WsUpload WsUpload;
WsUpload *ws_upload_begin(WsUploads *uploads, const WsPermit *permit, GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_upload_add(WsUpload *upload, GBytes *bytes, GError **error);

/* Either takes @upload. The first gives its id. */
char *ws_upload_finish(WsUpload *upload);
void ws_upload_abandon(WsUpload *upload);

/* The upload's file, at its start, or -1. The @user who sent it can take it once, on any thread. */
int ws_uploads_take(WsUploads *uploads, const char *user, const char *id, GError **error);

/* The same for each of @ids, which may be NULL, as an array that closes them; or NULL. */
GArray *ws_uploads_take_all(WsUploads *uploads, const char *user, GStrv ids, GError **error);
