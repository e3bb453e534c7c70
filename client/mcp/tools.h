/* The tools. Each sends the daemon only the fields that it names itself: no argument of the model's
 * is passed through, which is what keeps egress, secrets and pruning out of its reach. */
#pragma once
#include "client/mcp/call.h"
#include "client/mcp/parameters.h"

typedef enum {
    WS_TOOL_ON_WORKSPACE = 1, /* it takes "workspace" too, unless the server is pinned */
    WS_TOOL_UNPINNED = 2,     /* a pinned server does not have it */
    WS_TOOL_READS = 4,        /* it changes nothing */
    WS_TOOL_DESTROYS = 8,     /* it may overwrite or end something */
    WS_TOOL_REACHES_OUT = 16, /* it may use the workspace's egress */
} WsToolTraits;

#define WS_TOOL_MAX_PARAMETERS 6

typedef struct {
    const char *name;
    const char *title;
    const char *description;
    WsToolTraits traits;

    /* Writes to @call->out. That is shown even after a failure, below the error. */
    gboolean (*run)(WsMcpCall *call, GError **error);
    WsParameter parameters[WS_TOOL_MAX_PARAMETERS + 1];
} WsTool;

/* Each list ends with a tool that has no name. */
extern const WsTool ws_workspace_tools[];
extern const WsTool ws_command_tools[];
extern const WsTool ws_file_tools[];
extern const WsTool ws_history_tools[];

#define WS_CHECKPOINT_NAMES                                                                        \
    "a number, a tag, \"created\", \"latest\", or one of those with ~N for its Nth ancestor"

/* The array for tools/list, and what a client tells its model about all of them. */
json_object *ws_tools_describe(const WsMcpSession *session);
char *ws_tools_instructions(const WsMcpSession *session);

/* NULL if @session does not offer it. */
const WsTool *ws_tools_find(const WsMcpSession *session, const char *name);

/* Checks the arguments, runs @tool, and gives the result for tools/call, even of a failure. Blocks.
 */
json_object *ws_tool_run(const WsTool *tool, WsMcpCall *call);

/* Such a result, from a valid UTF-8 @text. */
json_object *ws_tool_result_new(const char *text, gboolean is_error);
