#include "common/api-version.h"

#include "common/error.h"

#define MAX_VERSION 999999

typedef struct {
    guint oldest;
    guint newest;
} Range;

static const Range own = {WS_API_OLDEST, WS_API_NEWEST};

static gboolean
parse(const char *header, Range *out_range, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(header != NULL ? header : "1", "-", 2);
    guint64 oldest = 0;
    guint64 newest = 0;
    if (parts[0] == NULL ||
        !g_ascii_string_to_unsigned(parts[0], 10, 0, MAX_VERSION, &oldest, NULL) ||
        !g_ascii_string_to_unsigned(parts[parts[1] != NULL], 10, oldest, MAX_VERSION, &newest,
                                    NULL))
        return ws_fail(error, WS_ERROR_INVALID,
                       "the header " WS_API_HEADER
                       " must be a version, or a range such as " WS_API_VERSIONS);
    *out_range = (Range){oldest, newest};
    return TRUE;
}

static gboolean
compare(Range client, Range daemon, GError **error)
{
    if (client.newest < daemon.oldest)
        return ws_fail(error, WS_ERROR_UNSUPPORTED,
                       "this client is too old for the daemon: it speaks the API up to version %u, "
                       "and the daemon from version %u on; upgrade the client",
                       client.newest, daemon.oldest);
    if (daemon.newest < client.oldest)
        return ws_fail(error, WS_ERROR_UNSUPPORTED,
                       "this client is too new for the daemon: it speaks the API from version %u "
                       "on, and the daemon up to version %u; upgrade the daemon and restart it, or "
                       "use an older client",
                       client.oldest, daemon.newest);
    return TRUE;
}

gboolean
ws_api_check_client(const char *header, GError **error)
{
    Range client;
    return parse(header, &client, error) && compare(client, own, error);
}

gboolean
ws_api_check_daemon(const char *header, GError **error)
{
    Range daemon;
    return parse(header, &daemon, error) && compare(own, daemon, error);
}
