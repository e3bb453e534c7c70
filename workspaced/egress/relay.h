/* Moves bytes both ways between two links until both directions have ended, holding one piece of
 * each at a time. */
#pragma once
#include "workspaced/egress/exchange.h"
#include "workspaced/egress/link.h"

typedef struct {
    WsLink *guest;
    WsLink *server;
    WsExchange *exchange;      /* NULL if the bytes pass as they are */
    gboolean ends_with_either; /* there is no half-close: the end of one direction ends both */

    /* Called when more has been taken from the guest, before the server gets it. May be NULL. */
    void (*sending)(WsExchange *exchange, gpointer data);
    gpointer data;

    /* Results: the bytes that the server was sent and that came from it. */
    guint64 sent;
    guint64 received;
    gboolean can_interject; /* after a failure: the guest would understand an HTTP response */
} WsRelay;

/* @early is what has been read from the guest already. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_relay_run(WsRelay *relay, const GByteArray *early, GError **error);
