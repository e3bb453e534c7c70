/* A workspace's only way out: it holds the policy and the open connections. Any thread may use it.
 */
#pragma once
#include "common/channel.h"
#include "workspaced/egress/passage.h"

typedef struct WsGate WsGate;

typedef struct {
    const WsEgressSettings *settings;
    WsTls *tls;

    /* Logs or updates @decision for the gate's @id, on a worker thread. */
    void (*log)(const char *id, WsDecision *decision, gpointer data);
    gpointer data;
} WsEgress;

/* Until it is given a policy, it takes no connection. @egress must outlive it. */
WsGate *ws_gate_new(const WsEgress *egress, const char *id);
WsGate *ws_gate_ref(WsGate *gate);
void ws_gate_unref(WsGate *gate);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsGate, ws_gate_unref)

/* Ends each connection that @policy denies or gives other secrets, and all of them if set-up begins
 * or ends with it. */
void ws_gate_set_policy(WsGate *gate, WsPolicy *policy);

/* For what the daemon itself fetches for the workspace. The caller owns a reference to the policy,
 * which allows nothing if the gate has none yet. */
WsPolicy *ws_gate_ref_policy(WsGate *gate);
const WsEgressSettings *ws_gate_settings(const WsGate *gate);

/* Takes a stream that the guest opened with WS_MESSAGE_CONNECT. For the main loop. */
void ws_gate_accept(WsGate *gate, WsStream *stream, GVariant *request);

/* The monotonic time at which it last had a connection: the present, if it has one. */
gint64 ws_gate_last_use(WsGate *gate);

/* NAME=PLACEHOLDER for each secret that is granted. */
GStrv ws_gate_environment(WsGate *gate);

/* A line for each of the last few targets that were denied after a @mark. */
guint64 ws_gate_mark(WsGate *gate);
GStrv ws_gate_blocked_since(WsGate *gate, guint64 mark);
