/* The tools checkpoint, log, diff, audit and rollback. */
#include "client/cli/findings.h"
#include "client/cli/fold.h"
#include "client/cli/print.h"
#include "client/mcp/tools.h"

static gboolean
make_checkpoint(WsMcpCall *call, GError **error)
{
    g_autoptr(json_object) body = json_object_new_object();
    ws_json_set_string(body, "message", ws_mcp_text(call, "message"));
    ws_json_set_string(body, "tag", ws_mcp_text(call, "tag"));
    g_autoptr(json_object) made = ws_mcp_ask(call, "POST", "/checkpoints", body, error);
    if (made != NULL)
        g_string_printf(call->out, "Made checkpoint %s.", ws_member_text(made, "id"));
    return made != NULL;
}

static GStrv
read_paths(const WsMcpCall *call)
{
    g_auto(WsJsonReader) reader = ws_json_reader(call->arguments);
    return ws_json_read_strv(&reader, "paths");
}

/* Asks @route with those of the arguments "from", "to", "contains" and "paths" that are given. */
static json_object *
search(WsMcpCall *call, const char *route, GError **error)
{
    g_autoptr(GString) suffix = g_string_new(route);
    for (const char *const *end = (const char *[]){"from", "to", NULL}; *end != NULL; end++) {
        const char *name = ws_mcp_text(call, *end);
        g_autofree char *checkpoint = name != NULL ? ws_anchor_checkpoint(name) : NULL;
        if (checkpoint != NULL)
            ws_query_add(suffix, *end, checkpoint);
    }
    if (ws_mcp_text(call, "contains") != NULL)
        ws_query_add(suffix, "contains", ws_mcp_text(call, "contains"));
    g_auto(GStrv) paths = read_paths(call);
    for (GStrv path = paths; path != NULL && *path != NULL; path++)
        ws_query_add(suffix, "path", *path);

    json_object *found = ws_mcp_ask(call, "GET", suffix->str, NULL, error);
    if (found == NULL && g_error_matches(*error, WS_ERROR, WS_ERROR_TOO_LARGE))
        g_string_append(call->out, "Ask for less: fewer paths, or checkpoints that are closer.");
    return found;
}

static void
describe_checkpoint(GString *out, json_object *checkpoint)
{
    g_autofree char *tags = ws_print_field(checkpoint, "tags");
    g_autofree char *label = ws_print_label(checkpoint);
    g_string_append_printf(out, "%s (%s", ws_member_text(checkpoint, "id"),
                           ws_member_text(checkpoint, "time"));
    if (ws_member_number(checkpoint, "parent") != 0)
        g_string_append_printf(out, "; parent %s", ws_member_text(checkpoint, "parent"));
    g_string_append_printf(out, "%s%s%s%s) %s\n", *tags != '\0' ? "; tagged " : "", tags,
                           ws_member_flag(checkpoint, "latest") ? "; latest" : "",
                           ws_member_flag(checkpoint, "poisoned") ? "; POISONED" : "", label);

    json_object *changes = json_object_object_get(checkpoint, "changes");
    gsize count = changes != NULL ? json_object_array_length(changes) : 0;
    for (gsize i = 0; i < count; i++) {
        json_object *change = json_object_array_get_idx(changes, i);
        g_autofree char *path = ws_print_field(change, "path");
        g_string_append_printf(out, "  %s %s\n", ws_member_text(change, "change"), path);
    }
    gint64 others = ws_member_number(checkpoint, "change_count") - (gint64)count;
    if (others > 0)
        g_string_append_printf(out, "  and %" G_GINT64_FORMAT " more\n", others);
}

static gboolean
show_log(WsMcpCall *call, GError **error)
{
    g_autoptr(json_object) checkpoints = search(call, "/checkpoints", error);
    if (checkpoints == NULL)
        return FALSE;
    for (gsize i = json_object_array_length(checkpoints); i-- > 0;)
        describe_checkpoint(call->out, json_object_array_get_idx(checkpoints, i));
    if (call->out->len == 0)
        g_string_append(call->out, "No checkpoint matches.");
    return TRUE;
}

static void
describe_patches(GString *out, json_object *changes)
{
    for (gsize i = 0; i < json_object_array_length(changes); i++) {
        g_auto(WsJsonReader) reader = ws_json_reader(json_object_array_get_idx(changes, i));
        g_autofree char *patch = ws_json_read_string(&reader, "patch");
        g_string_append(out, patch != NULL ? patch : "");
    }
}

static gboolean
show_diff(WsMcpCall *call, GError **error)
{
    gboolean wants_patch = ws_mcp_flag(call, "patch");
    g_autoptr(json_object) changes =
        search(call, wants_patch ? "/diff?patch=true" : "/diff", error);
    if (changes == NULL)
        return FALSE;
    if (wants_patch)
        describe_patches(call->out, changes);
    g_auto(GStrv) paths = read_paths(call);
    /* A change of a time or an owner has no patch. */
    gsize folded = call->out->len > 0
                       ? 0
                       : ws_describe_changes_folded(call->out, changes, (const char *const *)paths);
    if (folded > 0)
        g_string_append_printf(
            call->out, "[%zu changes are folded. To open a folder, name it in paths.]", folded);
    if (call->out->len == 0)
        g_string_append(call->out, "Nothing has changed.");
    return TRUE;
}

static gboolean
audit(WsMcpCall *call, GError **error)
{
    g_autoptr(json_object) findings = search(call, "/audit", error);
    if (findings == NULL)
        return FALSE;
    ws_describe_findings(call->out, findings);
    if (call->out->len == 0)
        g_string_append(call->out, "No rule matches. The audit is a heuristic; diff shows all.");
    return TRUE;
}

/* No "force", which would use a poisoned checkpoint; and no "keep", which could carry the model's
 * scripts into a state whose set-up is still to run. */
static gboolean
roll_back(WsMcpCall *call, GError **error)
{
    g_autofree char *checkpoint = ws_anchor_checkpoint(ws_mcp_text(call, "checkpoint"));
    g_autoptr(json_object) body = json_object_new_object();
    ws_json_set_string(body, "checkpoint", checkpoint);
    g_autoptr(WsLock) lock =
        ws_lock_take(call->workspace, WS_LOCK_ROLLBACK, call->cancellable, error);
    g_autoptr(json_object) rollback =
        lock != NULL ? ws_mcp_ask(call, "POST", "/rollback", body, error) : NULL;
    if (rollback != NULL)
        g_string_printf(call->out,
                        "Rolled back to checkpoint %s, and ended all processes. The state before "
                        "is checkpoint %s.",
                        ws_member_text(rollback, "id"), ws_member_text(rollback, "left_behind"));
    return rollback != NULL;
}

#define TO_PARAMETER                                                                               \
    {                                                                                              \
        "to", WS_PARAMETER_NAME, .description = "The later checkpoint. Default: the present"       \
    }

const WsTool ws_history_tools[] = {
    {"checkpoint",
     "Make a checkpoint",
     "Record the workspace's whole disk, installed packages included, and give the checkpoint's "
     "number for rollback, fork and diff. It is quick, and running processes go on.",
     WS_TOOL_ON_WORKSPACE,
     make_checkpoint,
     {{"message", WS_PARAMETER_TEXT, .description = "What this state is"},
      {"tag", WS_PARAMETER_TEXT, .description = "A new name for it, such as tests-pass"}}},
    {"log",
     "List checkpoints",
     "List the checkpoints, newest first. By default each command that wrote something has left "
     "one. With paths or contains, find those that changed a file or a text.",
     WS_TOOL_ON_WORKSPACE | WS_TOOL_READS,
     show_log,
     {{"paths", WS_PARAMETER_TEXTS,
       .description = "Only those that changed these files or folders"},
      {"contains", WS_PARAMETER_TEXT,
       .description = "Only those that added this text to a file, or removed it"}}},
    {"diff",
     "Compare two states",
     "List the files that differ between two states of the whole disk, or show their unified "
     "diffs. For what checkpoint 7 changed, give from \"7~1\" and to \"7\".",
     WS_TOOL_ON_WORKSPACE | WS_TOOL_READS,
     show_diff,
     {{"from", WS_PARAMETER_NAME,
       .description = "The earlier checkpoint: " WS_CHECKPOINT_NAMES ". Default: created"},
      TO_PARAMETER,
      {"paths", WS_PARAMETER_TEXTS,
       .description = "Only these files or folders; \".\" is the workspace folder"},
      {"patch", WS_PARAMETER_FLAG, .description = "Show the changed lines"}}},
    {"audit",
     "Look for poison",
     "List the changes that look like persistence or tampering, such as shell start-up files, git "
     "hooks, SSH keys and replaced programs, each with the checkpoint and command that brought it. "
     "It is a heuristic, and reads the disk from outside the workspace.",
     WS_TOOL_ON_WORKSPACE | WS_TOOL_READS,
     audit,
     {{"from", WS_PARAMETER_NAME,
       .description = "The earlier checkpoint. Default: base, the state before the set-up"},
      TO_PARAMETER}},
    {"rollback",
     "Roll back",
     "Put the whole disk back as it was at a checkpoint, and end every process and job. The state "
     "before is kept as a checkpoint, so this can be undone.",
     WS_TOOL_ON_WORKSPACE | WS_TOOL_DESTROYS,
     roll_back,
     {{"checkpoint", WS_PARAMETER_NAME, "Where to go: " WS_CHECKPOINT_NAMES, .is_required = TRUE}}},
    {0},
};
