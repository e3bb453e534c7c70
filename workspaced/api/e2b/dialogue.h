/* One HTTP request and its response, as straight-line code on the connection's own thread. Both
 * bodies stream, which libsoup's server cannot do for a request. */
#pragma once
#include "common/json.h"
#include "workspaced/egress/link.h"

typedef struct WsDialogue WsDialogue;

/* @early is what has been read from @link, and holds the whole head. @cancellable ends the reading
 * of the body. Both are borrowed. */
WsDialogue *ws_dialogue_new(WsLink *link, const GByteArray *early, GCancellable *cancellable);

/* Unless the response has been ended, the client sees that it was cut. */
void ws_dialogue_free(WsDialogue *dialogue);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsDialogue, ws_dialogue_free)

/* These are borrowed. The path is still escaped. The last two may be NULL, and the values of a
 * parameter that is repeated are joined by commas. */
const char *ws_dialogue_method(const WsDialogue *dialogue);
const char *ws_dialogue_path(const WsDialogue *dialogue);
const char *ws_dialogue_header(const WsDialogue *dialogue, const char *name);
const char *ws_dialogue_parameter(const WsDialogue *dialogue, const char *name);

gboolean ws_dialogue_has_header_like(const WsDialogue *dialogue, const char *prefix);
gboolean ws_dialogue_has_type(const WsDialogue *dialogue, const char *type);

/* Fails if the query, the body's framing or its encoding is unusable. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_dialogue_check(const WsDialogue *dialogue, GError **error);

/* Appends more of the body, with any gzip undone. Gives the count: 0 at the end, -1 on failure. */
gssize ws_dialogue_read(WsDialogue *dialogue, GByteArray *bytes, GError **error);

#define WS_DIALOGUE_MAX_JSON (8 * 1024 * 1024)

/* All of the body. None at all is an empty object. */
json_object *ws_dialogue_read_json(WsDialogue *dialogue, GError **error);

/* Before the response begins. @value must suit a header. */
void ws_dialogue_add_header(WsDialogue *dialogue, const char *name, const char *value);

/* A whole response. @body may be NULL. */
void ws_dialogue_answer(WsDialogue *dialogue, guint status, json_object *body);

/* Or one with status 200, piece by piece. The first write begins it, with the @type of that. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_dialogue_write(WsDialogue *dialogue, const char *type, const void *bytes, gsize size,
                           GError **error);
gboolean ws_dialogue_has_begun(const WsDialogue *dialogue);
void ws_dialogue_end(WsDialogue *dialogue, const char *type);
