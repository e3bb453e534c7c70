/* Each request and each response says in a header which versions of the API its sender speaks:
 * "OLDEST-NEWEST". Two programs work together if they share one. */
#pragma once
#include <glib.h>

#define WS_API_HEADER "Workspaced-API"

/* The newest is raised when something is added, and the oldest when something no longer works.
 * Programs that send no header speak version 1. */
#define WS_API_OLDEST 1
#define WS_API_NEWEST 3
#define WS_API_VERSIONS G_STRINGIFY(WS_API_OLDEST) "-" G_STRINGIFY(WS_API_NEWEST)

/* For the daemon and for a client. @header is what the other has sent, or NULL.
 * WS_ERROR_UNSUPPORTED says which of the two is too old. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_api_check_client(const char *header, GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_api_check_daemon(const char *header, GError **error);

/* Over TLS, a GET of this path is answered with 101, and then leads to the SSH gateway. */
#define WS_SSH_TUNNEL_PATH "/v1/ssh/tunnel"
