#include "devcontainer/folders.h"

#include <string.h>

#include "devcontainer/names.h"

/* A value of `docker run --mount`. */
typedef struct {
    char *type;
    char *source;
    char *target;
    char *unsupported; /* the first option that a copy cannot honour */
} Mount;

static void
mount_clear(Mount *mount)
{
    g_free(mount->type);
    g_free(mount->source);
    g_free(mount->target);
    g_free(mount->unsupported);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Mount, mount_clear)

static gboolean
is_one_of(const char *word, const char *const *words)
{
    return word != NULL && g_strv_contains(words, word);
}
#define IS_ONE_OF(word, ...) is_one_of((word), (const char *const[]){__VA_ARGS__, NULL})

/* Takes the next of the fields in *@text, which commas part unless they are in double quotes. */
static char *
take_field(const char **text)
{
    GString *field = g_string_new(NULL);
    gboolean is_quoted = FALSE;
    const char *at = *text;
    for (; *at != '\0' && (is_quoted || *at != ','); at++) {
        if (*at == '"')
            is_quoted = !is_quoted;
        else
            g_string_append_c(field, *at);
    }
    *text = *at == ',' ? at + 1 : at;
    return g_strstrip(g_string_free(field, FALSE));
}

/* Where the value of the option goes, or NULL if it makes no difference to a copy. */
static char **
slot_for(Mount *mount, const char *key, const char *value)
{
    if (g_str_equal(key, "type"))
        return &mount->type;
    if (IS_ONE_OF(key, "source", "src"))
        return &mount->source;
    if (IS_ONE_OF(key, "target", "dst", "destination"))
        return &mount->target;

    gboolean is_harmless =
        IS_ONE_OF(key, "", "consistency", "bind-propagation", "relabel", "z", "rw") ||
        (IS_ONE_OF(key, "readonly", "ro") && IS_ONE_OF(value, "false", "0"));
    if (!is_harmless && mount->unsupported == NULL)
        mount->unsupported = g_strdup(key);
    return NULL;
}

/* Fields are parted before they are expanded, so that a folder's name may hold a comma. */
static gboolean
parse_mount(WsConfigReader *reader, const WsJsonc *node, Mount *mount, GError **error)
{
    for (const char *text = ws_jsonc_text(node); *text != '\0';) {
        g_autofree char *field = take_field(&text);
        char *value = field;
        g_autofree char *key = g_ascii_strdown(strsep(&value, "="), -1);
        char **slot = slot_for(mount, key, value);
        if (slot == NULL)
            continue;
        g_free(*slot);
        *slot = ws_config_expand(reader, node->place, value == NULL ? "" : value, error);
        if (*slot == NULL)
            return FALSE;
    }
    return TRUE;
}

static gboolean
binds_the_source(const Mount *mount, const char *local_folder)
{
    return g_strcmp0(mount->type, "bind") == 0 && mount->source != NULL &&
           g_str_has_prefix(mount->source, local_folder) &&
           IS_ONE_OF(mount->source + strlen(local_folder), "", "/", "/.");
}

gboolean
ws_config_read_workspace_mount(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    g_auto(Mount) mount = {0};
    if (!parse_mount(reader, node, &mount, error))
        return FALSE;
    if (!binds_the_source(&mount, reader->plan->local_folder)) {
        ws_config_refuse(reader, node->key_place, "this \"workspaceMount\"",
                         "it can only be type=bind,source=${localWorkspaceFolder},target=FOLDER");
        return TRUE;
    }
    if (mount.unsupported != NULL) {
        g_autofree char *what = g_strdup_printf("%s in \"workspaceMount\"", mount.unsupported);
        ws_config_refuse(reader, node->key_place, what, "the workspace gets a writable copy");
        return TRUE;
    }

    g_autofree char *target = mount.target == NULL ? NULL : ws_normal_path(mount.target);
    if (target == NULL || !ws_is_source_target(target))
        return ws_fail_at(error, node->place,
                          "the target of \"workspaceMount\" must be an absolute path, other than / "
                          "and outside /proc, /sys and /dev");
    g_free(reader->plan->source_target);
    reader->plan->source_target = g_steal_pointer(&target);
    return TRUE;
}

gboolean
ws_config_read_workspace_folder(WsConfigReader *reader, const WsJsonc *node, GError **error)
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
    return TRUE;
}

void
ws_config_settle_folders(WsConfigReader *reader, const WsJsonc *config)
{
    WsPlan *plan = reader->plan;
    const WsJsonc *given = ws_jsonc_member(config, "workspaceFolder");
    if (given == NULL || ws_jsonc_is_empty(given)) {
        g_free(plan->workspace_folder);
        plan->workspace_folder = g_strdup(plan->source_target);
    } else if (ws_path_below(plan->workspace_folder, plan->source_target) == NULL &&
               ws_path_below(plan->source_target, plan->workspace_folder) == NULL) {
        ws_config_warn(reader, given->place,
                       "\"workspaceFolder\" is %s, but the source goes to %s; "
                       "\"workspaceMount\" moves it",
                       plan->workspace_folder, plan->source_target);
    }
}
