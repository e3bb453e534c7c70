/* The HTTP API (docs/api.md): the only way in, for the command line and the SSH gateway alike. */
#pragma once
#include "workspaced/api/uploads.h"
#include "workspaced/core/core.h"
#include "workspaced/settings.h"
#include "workspaced/ssh-listener.h"

typedef struct WsTcpListener WsTcpListener;

typedef struct {
    WsCore *core;
    const WsSettings *settings;
    const WsSshListener *ssh;
    GMainLoop *loop; /* is quit when a caller has stopped the daemon */

    WsGuard *guard;
    WsUploads *uploads;
    const WsTcpListener *tls;      /* NULL if there is none */
    const WsTcpListener *loopback; /* likewise; the main loop's */
    gint is_stopping;              /* atomic */
} WsApi;

/* Serves on the state folder's sockets, from the main loop, for as long as the daemon lives. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_api_listen(WsApi *api, GError **error);
