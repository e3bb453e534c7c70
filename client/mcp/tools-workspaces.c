/* The tools list, create, fork and discard. */
#include "client/cli/parcels.h"
#include "client/cli/print.h"
#include "client/cli/up.h"
#include "client/mcp/tools.h"
#include "common/job.h"
#include "common/labels.h"

#define LABEL_KEY "mcp"

/* Marks the workspace @name as made in this run. A fork inherits labels, so the name is part of it:
 * the user's own fork of that workspace does not pass for the model's. */
static char *
label_of(const WsMcpCall *call, const char *name)
{
    return g_strdup_printf(LABEL_KEY "=%s/%s", call->session->id, name);
}

static gboolean
is_made_here(const WsMcpCall *call, json_object *workspace)
{
    g_autofree char *label = label_of(call, ws_member_text(workspace, "name"));
    return g_str_equal(ws_member_text(json_object_object_get(workspace, "labels"), LABEL_KEY),
                       label + strlen(LABEL_KEY "="));
}

static void
add_label(const WsMcpCall *call, WsOrder *order, const char *name)
{
    g_autofree char *label = label_of(call, name);
    g_auto(GStrv) labels = order->labels;
    order->labels = ws_labels_merge(labels, NULL, (char *[]){label, NULL});
}

static void
describe(WsMcpCall *call, json_object *workspace)
{
    static const char *const facts[][2] = {
        {"folder", "folder"},
        {"user", "user"},
        {"image", "image"},
        {"source", "copied from"},
        {"forked_from", "forked from"},
        {"expires", "expires"},
    };
    g_string_append_printf(call->out, "%s: %s%s", ws_member_text(workspace, "name"),
                           ws_member_text(workspace, "state"),
                           ws_member_flag(workspace, "set_up") ? "" : ", not set up");
    for (gsize i = 0; i < G_N_ELEMENTS(facts); i++) {
        g_autofree char *value = ws_print_field(workspace, facts[i][0]);
        if (*value != '\0')
            g_string_append_printf(call->out, "; %s %s", facts[i][1], value);
    }
    g_string_append(call->out, is_made_here(call, workspace) ? "; made by you\n" : "\n");
}

static gboolean
list(WsMcpCall *call, GError **error)
{
    g_autoptr(json_object) all = ws_cli_call(&call->cli, "GET", "/v1/workspaces", NULL, error);
    if (all == NULL)
        return FALSE;
    for (gsize i = 0; i < json_object_array_length(all); i++)
        describe(call, json_object_array_get_idx(all, i));
    if (call->out->len == 0)
        g_string_append(call->out, "There are no workspaces; create makes one.");
    return TRUE;
}

/* The model's name for a new workspace, or else one after @stem. It is never OWNER/NAME. */
static char *
choose_name(WsMcpCall *call, const char *stem, GError **error)
{
    const char *given = ws_mcp_text(call, "name");
    g_autofree char *derived = ws_name_derive(stem);
    g_autofree char *name = given != NULL
                                ? g_strdup(given)
                                : g_strdup_printf("%.50s-%04x", derived, g_random_int() & 0xffff);
    if (!ws_name_check(name, error))
        return NULL;
    g_autoptr(GError) absence = NULL;
    g_autoptr(json_object) holder = ws_cli_call_on(&call->cli, "GET", name, "", NULL, &absence);
    if (holder != NULL)
        return ws_fail_null(error, WS_ERROR_CONFLICT,
                            "there is a workspace %s already; use it, or choose another name",
                            name);
    if (g_error_matches(absence, WS_ERROR, WS_ERROR_NOT_FOUND))
        return g_steal_pointer(&name);
    g_propagate_error(error, g_steal_pointer(&absence));
    return NULL;
}

static gboolean
choose_source(const WsMcpCall *call, WsUpFlags *flags, WsSource **out_source, GError **error)
{
    const char *folder = ws_mcp_text(call, "folder");
    const char *config = ws_mcp_text(call, "config");
    if (ws_mcp_flag(call, "empty"))
        return (folder == NULL && config == NULL) ||
               ws_fail(error, WS_ERROR_INVALID, "an empty workspace takes no folder and no config");
    if (call->session->fence == NULL)
        return ws_fail(error, WS_ERROR_DENIED,
                       "this server was given no project's folder to copy from; set empty, or ask "
                       "the user to start it with --folder");
    *out_source = ws_fence_open_source(call->session->fence, folder != NULL ? folder : ".", error);
    return *out_source != NULL &&
           (config == NULL ||
            (flags->config = ws_fence_resolve((*out_source)->origin, config, error)) != NULL);
}

/* With waitFor, the daemon answers before the last command of the set-up. */
static json_object *
await_set_up(WsMcpCall *call, GError **error)
{
    ws_progress_step(ws_meter_progress(call->cli.meter), "Waiting for the rest of the set-up");
    g_autoptr(json_object) job =
        ws_mcp_ask(call, "POST", "/jobs/" WS_JOB_SETUP "/wait", NULL, error);
    return job != NULL ? ws_mcp_ask(call, "GET", "", NULL, error) : NULL;
}

/* It never goes the way of `up` for one that exists, which would run an unfinished set-up again,
 * with that phase's egress. */
static gboolean
create(WsMcpCall *call, GError **error)
{
    g_auto(WsUpFlags) flags = {.order = ws_order_copy(call->session->order)};
    g_autoptr(WsSource) source = NULL;
    if (!choose_source(call, &flags, &source, error) ||
        (flags.name = choose_name(call, source != NULL ? source->name : "empty", error)) == NULL)
        return FALSE;
    add_label(call, flags.order, flags.name);
    g_autoptr(GPtrArray) no_repos = g_ptr_array_new();
    g_autoptr(json_object) made =
        ws_up_create(&call->cli, flags.name, &flags, source, no_repos, error);
    if (made == NULL)
        return FALSE;
    call->workspace = ws_member_text(made, "name");
    g_autoptr(json_object) workspace =
        ws_member_flag(made, "set_up") ? json_object_get(made) : await_set_up(call, error);
    if (workspace == NULL)
        return FALSE;
    g_string_append(call->out, "Created ");
    describe(call, workspace);
    return ws_member_flag(workspace, "set_up") ||
           ws_fail(error, WS_ERROR_FAILED,
                   "its set-up did not finish; read the job \"" WS_JOB_SETUP "\" to see why");
}

/* The fork has what its origin is granted now. The operator's --egress and --secret are not sent,
 * as they would bring back what has been revoked. */
static gboolean
fork_workspace(WsMcpCall *call, GError **error)
{
    if (strchr(call->workspace, '/') != NULL)
        return ws_fail(error, WS_ERROR_DENIED, "%s is another user's, so it cannot be forked",
                       call->workspace);
    g_autoptr(json_object) origin = ws_mcp_ask(call, "GET", "", NULL, error);
    g_autofree char *name = origin != NULL ? choose_name(call, call->workspace, error) : NULL;
    if (name == NULL)
        return FALSE;
    const WsOrder *settings = call->session->order;
    g_autoptr(WsOrder) changes = g_new0(WsOrder, 1);
    changes->ttl = g_strdup(settings->ttl != NULL ? settings->ttl : ws_member_text(origin, "ttl"));
    changes->labels = g_strdupv(settings->labels);
    add_label(call, changes, name);

    const char *checkpoint = ws_mcp_text(call, "checkpoint");
    g_autofree char *start = ws_anchor_checkpoint(checkpoint != NULL ? checkpoint : "now");
    g_autoptr(json_object) body = ws_order_settings_to_json(changes);
    ws_json_set_string(body, "name", name);
    ws_json_set_string(body, "checkpoint", start);
    g_autoptr(json_object) fork = ws_mcp_ask(call, "POST", "/fork", body, error);
    if (fork == NULL)
        return FALSE;
    g_string_append(call->out, "Created ");
    describe(call, fork);
    return TRUE;
}

static gboolean
discard(WsMcpCall *call, GError **error)
{
    g_autoptr(json_object) workspace = ws_mcp_ask(call, "GET", "", NULL, error);
    if (workspace == NULL)
        return FALSE;
    if (!is_made_here(call, workspace))
        return ws_fail(error, WS_ERROR_DENIED,
                       "%s was not made by create or fork since this server started; leave it to "
                       "the user",
                       call->workspace);
    gboolean deletes = call->session->allows_delete;
    g_autofree char *label = label_of(call, call->workspace);
    g_autoptr(GString) suffix = g_string_new(deletes ? "" : "/stop");
    if (deletes)
        ws_query_add(suffix, "label", label);
    g_autoptr(json_object) result =
        ws_mcp_ask(call, deletes ? "DELETE" : "POST", suffix->str, NULL, error);
    if (result != NULL)
        g_string_printf(call->out,
                        deletes ? "Deleted %s."
                                : "Stopped %s. Its files and history stay, for the user to delete.",
                        call->workspace);
    return result != NULL;
}

#define NAME_PARAMETER                                                                             \
    {                                                                                              \
        "name", WS_PARAMETER_TEXT,                                                                 \
            .description = "For the new workspace: a-z, 0-9, - and _. Default: a new one"          \
    }

const WsTool ws_workspace_tools[] = {
    {"list", "List workspaces",
     "List the workspaces that you can use, with their state and folder.",
     WS_TOOL_UNPINNED | WS_TOOL_READS, .run = list},
    {"create",
     "Create a workspace",
     "Create a workspace with a copy of a folder on the user's machine, set up as its "
     "devcontainer.json says, if it has one. This can take minutes. The user has chosen its size, "
     "network rules and secrets.",
     WS_TOOL_UNPINNED | WS_TOOL_REACHES_OUT,
     create,
     {NAME_PARAMETER,
      {"folder", WS_PARAMETER_TEXT,
       .description = "What to copy, within the folder that this server was given. Default: all "
                      "of that"},
      {"config", WS_PARAMETER_TEXT,
       .description = "The devcontainer.json to use, relative to that, if it has several"},
      {"empty", WS_PARAMETER_FLAG, .description = "Copy nothing"}}},
    {"fork",
     "Fork a workspace",
     "Make an independent copy of a workspace, as it is now or at a checkpoint, to try something "
     "in parallel. It is quick, and has the same files, history, network rules and secrets.",
     WS_TOOL_UNPINNED | WS_TOOL_ON_WORKSPACE,
     fork_workspace,
     {{"checkpoint", WS_PARAMETER_NAME,
       .description = "Where to start: " WS_CHECKPOINT_NAMES ". Default: the present"},
      NAME_PARAMETER}},
    {"discard", "Discard a workspace",
     "Give up a workspace that you made with create or fork, and free its memory. It is stopped; "
     "or deleted for good, if the user has allowed that.",
     WS_TOOL_UNPINNED | WS_TOOL_ON_WORKSPACE | WS_TOOL_DESTROYS, .run = discard},
    {0},
};
