/* One call of a tool, which runs on a thread of its own, with its own connection to the daemon. */
#pragma once
#include "client/cli/cli.h"
#include "client/mcp/locks.h"
#include "client/mcp/session.h"

typedef struct {
    WsMcpSession *session;
    json_object *arguments; /* or NULL */
    gboolean wants_progress;
    GCancellable *cancellable;
    WsCli cli;
    const char *workspace; /* for a tool that works on one, once it has been admitted */
    GString *out;          /* the result; any bytes */

    GString *warnings; /* as lines */
    GString *output;   /* the last of what builds and lifecycle commands have printed */

    /* private */
    GMutex lock;
    char *news;
} WsMcpCall;

/* Takes @arguments, which no other thread may then touch. */
WsMcpCall *ws_mcp_call_new(WsMcpSession *session, json_object *arguments);
void ws_mcp_call_free(WsMcpCall *call);

/* The step that has begun since this was last asked, or NULL. For any thread. */
char *ws_mcp_call_take_news(WsMcpCall *call);

/* The arguments, once they have been checked. A text is borrowed, and NULL if it is absent. */
const char *ws_mcp_text(const WsMcpCall *call, const char *name);
gint64 ws_mcp_number(const WsMcpCall *call, const char *name, gint64 fallback);
gboolean ws_mcp_flag(const WsMcpCall *call, const char *name);

/* How much of a page is for a file's or a command's text. */
gsize ws_mcp_room(const WsMcpCall *call);

/* These two have @call->cli talk to the daemon, and stop doing so, on the call's thread. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_mcp_connect(WsMcpCall *call, GError **error);
void ws_mcp_disconnect(WsMcpCall *call);

/* A request to the route that is the workspace's path and then @suffix. */
json_object *ws_mcp_ask(WsMcpCall *call, const char *method, const char *suffix, json_object *body,
                        GError **error);

/* Has the workspace run, and takes its lock, before the model runs or writes anything in it. Fails
 * while its set-up is not complete: that has the wider egress of `egress.setup`, now or when the
 * user retries it. */
WsLock *ws_mcp_enter(WsMcpCall *call, GError **error);

/* A member of a daemon's answer. The text is borrowed, and "" if there is none. */
const char *ws_member_text(json_object *object, const char *key);
gint64 ws_member_number(json_object *object, const char *key);
gboolean ws_member_flag(json_object *object, const char *key);
