/* A request of an E2B SDK, as its handler sees it. */
#pragma once
#include "workspaced/api/api.h"
#include "workspaced/api/e2b/dialogue.h"
#include "workspaced/core/live-files.h"
#include "workspaced/core/sandboxes.h"

typedef struct {
    WsApi *api;
    WsTask task;
    WsDialogue *dialogue;
    const WsCaller *caller;
    char *secret; /* of the caller's token; NULL for a call into a sandbox */
    char *id;     /* of the sandbox or the template, as the caller gave it; or NULL */

    /* These three are NULL unless the call is for a sandbox; and the last, if that is any other
     * workspace. */
    const char *name;
    WsRecord *record;
    WsSandbox *sandbox;

    WsJsonReader body;  /* of a stream: its first message */
    GByteArray *unread; /* see ws_connect_receive() */
    guint64 timeout_ms; /* of a stream; 0 for none */
    char *user;         /* see ws_e2b_call_site() */

    json_object *result; /* is set by a handler that does not answer by itself; may be NULL */
    guint status;        /* likewise, unless the usual one will do */
} WsE2bCall;

void ws_e2b_call_clear(WsE2bCall *call);

/* Sets the record and the sandbox anew. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_e2b_call_load(WsE2bCall *call, GError **error);

/* Fails for a sandbox that is paused, unless it wakes on use. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_e2b_call_wake(WsE2bCall *call, GError **error);

/* If a call into a sandbox has failed because that is gone or paused, puts this into the words by
 * which the SDKs know it. */
void ws_e2b_call_explain(const WsE2bCall *call, GError **error);

/* The sandbox, and the user in it whom the call names. All is borrowed. */
WsFileSite ws_e2b_call_site(WsE2bCall *call);

/* When a stream is to end, and when its next sign of life is due. Both are monotonic times. */
gint64 ws_e2b_call_deadline(const WsE2bCall *call);
gint64 ws_e2b_next_ping(gint64 deadline_us);

/* Fails with WS_ERROR_TIMED_OUT once that deadline has passed. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_e2b_check_deadline(gint64 deadline_us, GError **error);

guint ws_e2b_status_of(const GError *error);
json_object *ws_e2b_describe_failure(guint status, const GError *error);

/* Reading requests. Mistakes are left in @reader. */

/* A reader of the object @key. Its mistakes must be looked at by themselves. */
WsJsonReader ws_e2b_read_object(WsJsonReader *reader, const char *key);

/* An object of strings: as in WsSandbox.metadata, and as NAME=VALUE. Neither gives NULL. */
GStrv ws_e2b_read_pairs(WsJsonReader *reader, const char *key);
GStrv ws_e2b_read_environment(WsJsonReader *reader, const char *key);

/* In seconds, from 1. */
guint ws_e2b_read_timeout(WsJsonReader *reader);

/* As ws_json_reader_finish(). A member that was not read is "not supported", unless it asks for
 * nothing: so no option that would have made a sandbox safer is passed over. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_e2b_finish_reading(WsJsonReader *reader, GError **error);
