/* Decides which of the connections that have not logged in get a gateway process.
 *
 * Only a few of one peer have one at a time, and the others wait: a burst of real logins gets
 * through, and one of idle connections costs little. When there is no room, a peer that has nothing
 * running displaces the one that has most, and any connection displaces one that has taken too
 * long. The newest goes first, as it is the least likely to be idle.
 *
 * This is only the bookkeeping. Times are monotonic, in microseconds. */
#pragma once
#include <glib.h>

typedef struct {
    guint running;
    guint running_per_peer;
    guint waiting;
    gint64 patience_us; /* how long one may run before it can be displaced by any other */
    gint64 timeout_us;  /* how long one may wait, and then run */

    /* These must not call the lobby. One that is dropped has left it. */
    void (*start)(gpointer connection);
    void (*drop)(gpointer connection);
} WsLobbyRules;

typedef struct WsLobby WsLobby;

WsLobby *ws_lobby_new(const WsLobbyRules *rules);
void ws_lobby_free(WsLobby *lobby);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsLobby, ws_lobby_free)

void ws_lobby_enter(WsLobby *lobby, const char *peer, gpointer connection, gint64 now_us);

/* For one that has logged in or ended. It need not be there. */
void ws_lobby_leave(WsLobby *lobby, const char *peer, gpointer connection);

/* Starts and drops what is due. Call it after either of those, and now and then until it gives
 * FALSE: the lobby is then empty. */
gboolean ws_lobby_tend(WsLobby *lobby, gint64 now_us);
