#include "workspaced/api/tally.h"

#include <sys/socket.h>

#include "common/names.h"
#include "workspaced/api/reply.h"
#include "workspaced/log.h"
#include "workspaced/metrics.h"

#define UNKNOWN "unknown"

struct WsTally {
    const char *method;
    const char *pattern;
    gint64 began_us;
    char *peer;
    char *user;
    char *name;
    char *item;
};

WsTally *
ws_tally_begin(const char *method, const char *pattern)
{
    WsTally tally = {
        .method = method != NULL ? method : UNKNOWN,
        .pattern = pattern != NULL ? pattern : UNKNOWN,
        .began_us = g_get_monotonic_time(),
    };
    return g_memdup2(&tally, sizeof tally);
}

static void
replace(char **place, const char *text)
{
    g_free(*place);
    *place = g_strdup(text);
}

void
ws_tally_set_peer(WsTally *tally, int socket_fd)
{
    struct sockaddr_storage native;
    socklen_t size = sizeof native;
    g_autoptr(GSocketAddress) address =
        getpeername(socket_fd, (struct sockaddr *)&native, &size) == 0
            ? g_socket_address_new_from_native(&native, size)
            : NULL;
    g_free(tally->peer);
    tally->peer =
        address != NULL ? g_socket_connectable_to_string(G_SOCKET_CONNECTABLE(address)) : NULL;
}

void
ws_tally_set_user(WsTally *tally, const char *user)
{
    replace(&tally->user, user);
}

void
ws_tally_set_names(WsTally *tally, const char *name, const char *item)
{
    replace(&tally->name, name);
    replace(&tally->item, item);
}

static const char *
find_workspace(const WsTally *tally)
{
    gboolean names_one = g_str_has_prefix(tally->pattern, "/v1/workspaces") ||
                         g_str_has_prefix(tally->pattern, "/v1/sessions") ||
                         g_str_has_prefix(tally->pattern, "/v1/imports") ||
                         !g_str_has_prefix(tally->pattern, "/v1/"); /* as E2B's routes do */
    return names_one && tally->name != NULL && ws_reference_check(tally->name, NULL) ? tally->name
                                                                                     : NULL;
}

/* Only for a request that succeeded: what was refused may be a token in the place of its id. */
static char *
fill_pattern(const WsTally *tally)
{
    g_auto(GStrv) parts = g_strsplit(tally->pattern, "*", 3);
    guint stars = g_strv_length(parts) - 1;
    return g_strconcat(parts[0], stars > 0 ? tally->name : NULL, stars > 0 ? parts[1] : NULL,
                       stars > 1 ? tally->item : NULL, stars > 1 ? parts[2] : NULL, NULL);
}

static void
end(WsTally *tally, guint status, const char *error_name)
{
    gint64 duration_us = MAX(g_get_monotonic_time() - tally->began_us, 1);
    g_autofree char *number = g_strdup_printf("%u", status);
    ws_metrics_count(WS_METRIC_REQUESTS, WS_LABELS(tally->method, tally->pattern, number));
    ws_metrics_time(WS_METRIC_REQUEST_TIME, WS_LABELS(tally->method, tally->pattern), duration_us);

    gboolean is_refused = status >= SOUP_STATUS_BAD_REQUEST || status == SOUP_STATUS_NONE;
    gboolean has_only_read = status == SOUP_STATUS_OK && g_str_equal(tally->method, "GET");
    g_autofree char *path = is_refused ? g_strdup(tally->pattern) : fill_pattern(tally);
    WsLogFields fields = {.workspace = find_workspace(tally),
                          .user = tally->user,
                          .method = tally->method,
                          .route = tally->pattern,
                          .peer = tally->peer,
                          .error = error_name,
                          .status = status,
                          .duration_us = duration_us};
    ws_log(has_only_read ? WS_LOG_DEBUG : WS_LOG_INFO, &fields, "%s %s", tally->method, path);
    g_free(tally->peer);
    g_free(tally->user);
    g_free(tally->name);
    g_free(tally->item);
    g_free(tally);
}

void
ws_tally_end(WsTally *tally, guint status)
{
    end(tally, status, NULL);
}

void
ws_tally_end_with(WsTally *tally, const GError *error)
{
    if (error == NULL)
        end(tally, SOUP_STATUS_OK, NULL);
    else
        end(tally, ws_reply_status_of(error),
            ws_error_code_name(error->domain == WS_ERROR ? error->code : WS_ERROR_FAILED));
}
