#include "devcontainer/plan-private.h"

#include <string.h>

#include "common/text.h"
#include "devcontainer/environment.h"
#include "devcontainer/names.h"
#include "devcontainer/properties.h"

WsPlan *
ws_plan_new_empty(void)
{
    WsPlan *plan = g_new0(WsPlan, 1);
    for (WsHook hook = 0; hook < WS_HOOK_COUNT; hook++)
        plan->hooks[hook] = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    plan->warnings = g_ptr_array_new_with_free_func(g_free);
    plan->forward_ports = g_new0(char *, 1);
    plan->image_env = g_new0(char *, 1);
    plan->container_env = g_new0(char *, 1);
    plan->remote_env = g_new0(char *, 1);
    plan->caller_env = g_new0(char *, 1);
    plan->local_env = g_new0(char *, 1);
    return plan;
}

void
ws_plan_free(WsPlan *plan)
{
    if (plan == NULL)
        return;
    g_free(plan->image);
    g_free(plan->source_target);
    g_free(plan->workspace_folder);
    g_free(plan->container_user);
    g_free(plan->remote_user);
    for (WsHook hook = 0; hook < WS_HOOK_COUNT; hook++)
        g_ptr_array_unref(plan->hooks[hook]);
    g_ptr_array_unref(plan->warnings);
    g_strfreev(plan->forward_ports);
    g_strfreev(plan->image_env);
    g_strfreev(plan->container_env);
    g_strfreev(plan->remote_env);
    g_strfreev(plan->caller_env);
    g_strfreev(plan->local_env);
    g_free(plan->local_folder);
    g_free(plan->folder_name);
    g_free(plan->id);
    json_object_put(plan->configuration);
    g_free(plan);
}

void
ws_plan_take_warning(WsPlan *plan, char *warning)
{
    if (plan->warnings->len < WS_PLAN_MAX_WARNINGS) {
        g_ptr_array_add(plan->warnings, warning);
        return;
    }
    if (plan->warnings->len == WS_PLAN_MAX_WARNINGS)
        g_ptr_array_add(plan->warnings, g_strdup("there are more warnings, which are left out"));
    g_free(warning);
}

static gboolean
check_assignments(const char *const *entries, GError **error)
{
    for (; entries != NULL && *entries != NULL; entries++) {
        /* The entry is not shown, as it may be a secret that lost its name. */
        if (!ws_env_is_assignment(*entries))
            return ws_fail(error, WS_ERROR_INVALID, "a variable from --env must be NAME=VALUE");
    }
    return TRUE;
}

static gboolean
is_image_argument(const char *image)
{
    if (g_str_has_prefix(image, "oci:") || g_str_has_prefix(image, "docker-archive:"))
        return strchr(image, ':')[1] != '\0';
    return ws_is_registry_image(image);
}

static gboolean
check_input(const WsPlanInput *input, GError **error)
{
    if ((input->config_path == NULL) != (input->config_text == NULL))
        return ws_fail(error, WS_ERROR_INVALID, "a config needs both its path and its text");
    if (input->folder_name != NULL && !ws_is_folder_name(input->folder_name))
        return ws_fail(error, WS_ERROR_INVALID, "\"%.200s\" cannot be the name of a folder",
                       input->folder_name);
    if (input->image != NULL && !is_image_argument(input->image))
        return ws_fail(error, WS_ERROR_INVALID,
                       "--image must be [HOST/]NAME[:TAG][@DIGEST] with the name in lower case, "
                       "oci:DIR or docker-archive:FILE, not \"%.200s\"",
                       input->image);
    return check_assignments(input->local_env, error) && check_assignments(input->env, error);
}

/* The plan for a config that says nothing. */
static WsPlan *
start_plan(const WsPlanInput *input)
{
    WsPlan *plan = ws_plan_new_empty();
    plan->image = g_strdup(input->image);
    plan->local_folder = g_strdup(input->local_folder != NULL ? input->local_folder : "");
    plan->folder_name =
        g_strdup(input->folder_name != NULL ? input->folder_name : WS_DEFAULT_FOLDER_NAME);
    plan->source_target = g_strconcat("/workspaces/", plan->folder_name, NULL);
    plan->workspace_folder = g_strdup(plan->source_target);
    plan->id = ws_devcontainer_id(plan->local_folder,
                                  input->config_path != NULL ? input->config_path : "");
    ws_env_overlay(&plan->caller_env, input->env);
    ws_env_overlay(&plan->local_env, input->local_env);
    ws_env_overlay(&plan->local_env, input->env);
    return plan;
}

/* Changes the JSON in @node. It gives no warnings: those for the strings that count are given as
 * they are read, and the other strings are for other tools. */
static void
expand_strings(WsExpansion *expansion, const WsJsonc *node, const WsPlan *plan)
{
    if (ws_jsonc_is(node, json_type_string)) {
        g_autofree char *expanded = ws_expand_local(expansion, ws_jsonc_text(node), plan);
        g_autofree char *encoded = ws_text_encode(expanded);
        json_object_set_string(node->value, encoded);
    }
    for (guint i = 0; i < node->children->len; i++)
        expand_strings(expansion, node->children->pdata[i], plan);
}

static gboolean
apply_config(WsPlan *plan, const WsPlanInput *input, GError **error)
{
    g_autoptr(WsJsonc) config = ws_jsonc_parse(input->config_path, input->config_text, error);
    g_auto(WsConfigReader) reader = ws_config_reader(plan, plan);
    reader.run_initialize = input->run_initialize;
    reader.granted_egress = input->egress;
    reader.granted_secrets = input->secrets;
    if (config == NULL || !ws_config_read(&reader, config, error) ||
        !ws_config_reader_finish(&reader, error))
        return FALSE;

    if (plan->image == NULL)
        ws_config_warn(&reader, config->place,
                       "there is no \"image\", so the built-in one is used");
    expand_strings(&(WsExpansion){0}, config, plan);
    plan->configuration = json_object_get(config->value);
    return TRUE;
}

WsPlan *
ws_plan_new(const WsPlanInput *input, GError **error)
{
    if (!check_input(input, error))
        return NULL;
    g_autoptr(WsPlan) plan = start_plan(input);
    if (input->config_text == NULL)
        plan->configuration = json_object_new_object();
    else if (!apply_config(plan, input, error))
        return NULL;

    if (plan->image == NULL)
        plan->image = g_strdup(WS_BUILTIN_IMAGE);
    return g_steal_pointer(&plan);
}
