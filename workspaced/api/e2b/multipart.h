/* The parts of a multipart/form-data body, as it arrives. libsoup would need all of it at once. */
#pragma once
#include "workspaced/api/e2b/dialogue.h"

typedef struct WsMultipart WsMultipart;

WsMultipart *ws_multipart_new(WsDialogue *dialogue, GError **error);
void ws_multipart_free(WsMultipart *multipart);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsMultipart, ws_multipart_free)

/* Goes on to the next part that has the form field @name, and gives its file name: "" if it has
 * none, and NULL after the last. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_multipart_next(WsMultipart *multipart, const char *name, char **out_file_name,
                           GError **error);

/* As ws_dialogue_read(), for that part. It ends only once it is known to be whole. */
gssize ws_multipart_read(WsMultipart *multipart, GByteArray *bytes, GError **error);
