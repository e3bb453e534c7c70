/* One connection out of a workspace, from the first verdict to the last byte. For a worker thread.
 */
#pragma once
#include "workspaced/egress/policy.h"
#include "workspaced/egress/settings.h"
#include "workspaced/egress/tls.h"

/* What is known of a connection, for the log. */
typedef struct {
    gint64 id; /* the log's; 0 until it has an entry */
    gint64 time_us;
    WsTarget *target;
    WsRuling ruling;
    char *address; /* the one that was dialled */
    char *failure; /* why one that is allowed did not end well */
    char *secrets; /* the names of those that were sent, with spaces between */
    guint64 sent;
    guint64 received;
    gint64 duration_ms; /* -1 while it is open */
} WsDecision;

void ws_decision_clear(WsDecision *decision);

typedef struct {
    const WsEgressSettings *settings;
    WsTls *tls;
    const WsPolicy *policy;
    WsLink guest;
    WsDecision decision; /* starts with the target, and the policy's ruling on it */

    /* Called when the decision has changed, and before the guest can know of that. */
    void (*report)(WsDecision *decision, gpointer data);
    gpointer data;
} WsPassage;

/* FALSE if the guest is to see a reset. */
gboolean ws_passage_run(WsPassage *passage);
