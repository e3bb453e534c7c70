/* A command in a workspace, driven from the default main context. Handlers are called only from
 * its loop, and must not free the session. */
#pragma once
#include "client/client.h"
#include "common/protocol.h"

typedef struct WsSession WsSession;

typedef struct {
    /* There is more credit. The first call means that the command has started. */
    void (*credit)(gpointer data);

    /* Report the bytes to ws_session_consumed() once they are passed on. */
    void (*output)(WsLane lane, GBytes *bytes, gpointer data);

    /* What the daemon has to tell the user. It may quote the guest. */
    void (*notice)(const char *text, gpointer data);

    /* The last call. One of the two is NULL. */
    void (*finished)(const WsExit *ending, const GError *error, gpointer data);

    /* A connection has been half-closed. It may be NULL. */
    void (*ended)(gpointer data);

    /* For the kinds that say when their socket is open. It may be NULL. */
    void (*ready)(const char *text, gpointer data);
} WsSessionHandlers;

WsSession *ws_session_open(WsClient *client, const char *name, const WsSessionSpec *spec,
                           const WsSessionHandlers *handlers, gpointer data);

/* A command that is still running gets SIGHUP. */
void ws_session_free(WsSession *session);

/* Whether the command has started and not finished. Only then do the functions below act. */
gboolean ws_session_is_running(const WsSession *session);

/* @size must not exceed ws_session_credit(). */
void ws_session_write(WsSession *session, const void *bytes, gsize size);
gsize ws_session_credit(const WsSession *session);
void ws_session_end_input(WsSession *session);

void ws_session_consumed(WsSession *session, gsize size);
void ws_session_signal(WsSession *session, int number);
void ws_session_resize(WsSession *session, guint16 columns, guint16 rows);
