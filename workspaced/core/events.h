/* A workspace's timeline. It is kept in the database of egress-log.h, whose triggers add the
 * connections and the secrets. Nothing here fails an operation: a write that fails is logged. */
#pragma once
#include "workspaced/core/workspace.h"

typedef enum {
    WS_EVENT_TYPE_COMMAND,    /* subject: the line; detail: how it was started */
    WS_EVENT_TYPE_SSH,        /* the key's fingerprint; the peer */
    WS_EVENT_TYPE_EGRESS,     /* host:port; the rule, or the reason for a denial */
    WS_EVENT_TYPE_SECRET,     /* their names; host:port */
    WS_EVENT_TYPE_CHECKPOINT, /* the message; the cause */
    WS_EVENT_TYPE_HISTORY,    /* a sentence about a rollback, a fork or the like */
    WS_EVENT_TYPE_STATE,      /* the new state */
    WS_EVENT_TYPE_JOB,        /* the id of one that has ended; its state */
    WS_EVENT_TYPE_COUNT,
} WsEventType;

const char *ws_event_type_name(WsEventType type);

/* WS_EVENT_TYPE_COUNT for an unknown name. */
WsEventType ws_event_type_from_name(const char *name);

typedef struct {
    gint64 id; /* rises, in the order in which they were written */
    gint64 time_us;
    WsEventType type;
    char *subject;
    char *detail;      /* may be NULL */
    gint64 checkpoint; /* or 0 */
    gboolean is_denied;
    int status; /* these two are of a command or a job, and -1 while they are not known */
    gint64 duration_ms;
} WsTimelineEvent;

/* Gives the id. */
gint64 ws_events_add(WsWorkspace *workspace, WsEventType type, const char *subject,
                     const char *detail, gint64 checkpoint);

/* Adds the checkpoint that has just become the head. */
void ws_events_add_head(WsWorkspace *workspace, const WsRecord *record, const WsLabel *label);

/* Adds one of WS_EVENT_TYPE_HISTORY. */
void ws_events_note(WsWorkspace *workspace, gint64 checkpoint, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

void ws_events_end_command(WsWorkspace *workspace, gint64 id, int status, gint64 duration_ms);

typedef struct {
    gint64 after_id;
    gint64 since_us;
    guint types; /* a bit for each WsEventType */
} WsEventFilter;

/* WsTimelineEvents, by id. */
GPtrArray *ws_events_read(WsWorkspace *workspace, const WsEventFilter *filter, GError **error);

/* Removes what tells of checkpoint @number, and the commands that ran at any time in a span. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_events_purge(WsWorkspace *workspace, gint64 number, gint64 after_us, gint64 until_us,
                         GError **error);

/* What a workspace has had to do with since some time. Each is sorted. */
typedef struct {
    GStrv hosts;   /* host:port */
    GStrv blocked; /* the same, among the denials that the egress log still has */
    GStrv secrets;
} WsContacts;

void ws_contacts_clear(WsContacts *contacts);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_events_contacts(WsWorkspace *workspace, gint64 since_us, WsContacts *out_contacts,
                            GError **error);
