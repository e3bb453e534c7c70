/* The HTTP API (docs/api.md): the only way in, for the command line and the SSH gateway alike. */
#pragma once
#include "workspaced/api/uploads.h"
#include "workspaced/core/core.h"
#include "workspaced/settings.h"
#include "workspaced/ssh-listener.h"

typedef struct {
    WsCore *core;
    const WsSettings *settings;
    const WsSshListener *ssh;
    GMainLoop *loop; /* is quit when a caller has stopped the daemon */

    WsUploads *uploads;
    gint is_stopping; /* atomic */
} WsApi;

/* Serves on the Unix socket at @path, from the main loop, for as long as the daemon lives. Only
 * the daemon's own user and root are answered. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_api_listen(WsApi *api, const char *path, GError **error);
