#include "devcontainer/folders.h"

#include "devcontainer/mounts.h"
#include "devcontainer/names.h"
#include "devcontainer/origin.h"

static gboolean
read_folder(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    g_autofree char *text = ws_config_expand(reader, node->place, ws_jsonc_text(node), error);
    if (text == NULL)
        return FALSE;
    char *folder = ws_normal_path(text);
    if (folder == NULL)
        return ws_fail_at(error, node->place,
                          "\"workspaceFolder\" must be an absolute path, not \"%.200s\"", text);
    g_free(reader->plan->workspace_folder);
    reader->plan->workspace_folder = folder;
    reader->plan->folder_has_slash = g_str_has_suffix(text, "/") && !g_str_equal(folder, "/");
    return TRUE;
}

/* Gives the target. The source goes there, or else the mount is one like any other. */
static char *
read_mount(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    WsPlan *plan = reader->plan;
    WsMount *mount = NULL;
    if (!ws_config_parse_mount(reader, node->place, ws_jsonc_text(node), &mount, error))
        return NULL;
    if (mount == NULL || !ws_is_source_target(mount->target)) {
        ws_mount_free(mount);
        return ws_fail_null_at(error, node->place,
                               "the target of \"workspaceMount\" must be an absolute path, other "
                               "than / and outside /proc, /sys and /dev");
    }

    char *target = g_strdup(mount->target);
    gboolean is_source = ws_mount_is_source(mount);
    ws_mounts_take(plan->mounts, mount);
    ws_plan_place_source(plan, plan->mounts);
    if (!is_source)
        ws_config_warn(reader, node->key_place,
                       "\"workspaceMount\" is not the whole source, writable; that is at %s",
                       plan->source_target);
    return target;
}

static gboolean
are_related(const char *a, const char *b)
{
    return ws_path_below(a, b) != NULL || ws_path_below(b, a) != NULL;
}

gboolean
ws_config_read_folders(WsConfigReader *reader, const WsJsonc *config, GError **error)
{
    WsPlan *plan = reader->plan;
    const WsJsonc *folder = ws_jsonc_member(config, "workspaceFolder");
    const WsJsonc *mount = ws_jsonc_member(config, "workspaceMount");
    gboolean has_folder = folder != NULL && !ws_jsonc_is_empty(folder);
    if (has_folder && !read_folder(reader, folder, error))
        return FALSE;
    gboolean uses_compose = ws_config_uses_compose(reader, config);
    g_autofree char *target = uses_compose ? g_strdup("/")
                              : mount != NULL && !ws_jsonc_is_empty(mount)
                                  ? read_mount(reader, mount, error)
                                  : g_strdup(plan->source_target);
    if (target == NULL)
        return FALSE;

    if (!has_folder) {
        g_free(plan->workspace_folder);
        plan->workspace_folder = g_steal_pointer(&target);
    } else if (!are_related(plan->workspace_folder, target) &&
               (mount == NULL || !ws_jsonc_is_empty(mount))) {
        ws_config_warn(reader, folder->place,
                       "\"workspaceFolder\" is %s, but the source goes to %s; "
                       "\"workspaceMount\" moves it",
                       plan->workspace_folder, plan->source_target);
    }
    return TRUE;
}
