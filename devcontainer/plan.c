#include "devcontainer/plan-private.h"

#include <limits.h>
#include <string.h>

#include "common/image-name.h"
#include "devcontainer/configuration.h"
#include "devcontainer/environment.h"
#include "devcontainer/lists.h"
#include "devcontainer/names.h"
#include "devcontainer/plan-fields.h"
#include "devcontainer/properties.h"

WsPlan *
ws_plan_new_empty(void)
{
    WsPlan *plan = g_new0(WsPlan, 1);
    for (const WsPlanField *field = ws_plan_fields; field->key != NULL; field++) {
        if (field->kind == WS_FIELD_LIST)
            G_STRUCT_MEMBER(GStrv, plan, field->offset) = g_new0(char *, 1);
    }
    for (WsHook hook = 0; hook < WS_HOOK_COUNT; hook++)
        plan->hooks[hook] = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    plan->features = g_ptr_array_new_with_free_func((GDestroyNotify)ws_feature_request_free);
    plan->mounts = ws_mounts_new();
    plan->warnings = g_ptr_array_new_with_free_func(g_free);
    plan->wait_for = WS_HOOK_POST_START;
    return plan;
}

void
ws_plan_free(WsPlan *plan)
{
    if (plan == NULL)
        return;
    for (const WsPlanField *field = ws_plan_fields; field->key != NULL; field++) {
        if (field->kind == WS_FIELD_STRING)
            g_free(G_STRUCT_MEMBER(char *, plan, field->offset));
        else if (field->kind == WS_FIELD_LIST || field->kind == WS_FIELD_LIST_OR_NULL)
            g_strfreev(G_STRUCT_MEMBER(GStrv, plan, field->offset));
    }
    for (WsHook hook = 0; hook < WS_HOOK_COUNT; hook++)
        g_ptr_array_unref(plan->hooks[hook]);
    ws_build_free(plan->build);
    ws_compose_free(plan->compose);
    g_ptr_array_unref(plan->features);
    g_ptr_array_unref(plan->mounts);
    g_ptr_array_unref(plan->warnings);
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
has_room_for_port(WsPlan *plan)
{
    static const char warning[] =
        "there are more than " G_STRINGIFY(WS_PLAN_MAX_PORTS) " ports, and the rest were skipped";
    if (MAX(g_strv_length(plan->forward_ports), g_strv_length(plan->published)) < WS_PLAN_MAX_PORTS)
        return TRUE;
    if (!g_ptr_array_find_with_equal_func(plan->warnings, warning, g_str_equal, NULL))
        ws_plan_take_warning(plan, g_strdup(warning));
    return FALSE;
}

void
ws_plan_forward(WsPlan *plan, const char *service, guint port)
{
    if (has_room_for_port(plan))
        ws_list_take_new(&plan->forward_ports, service != NULL
                                                   ? g_strdup_printf("%s:%u", service, port)
                                                   : g_strdup_printf("%u", port));
}

void
ws_plan_publish(WsPlan *plan, guint outer, const char *service, guint inner)
{
    if (!has_room_for_port(plan))
        return;
    ws_plan_forward(plan, NULL, outer);
    g_autofree char *entry = service != NULL ? g_strdup_printf("%u=%s:%u", outer, service, inner)
                                             : g_strdup_printf("%u=%u", outer, inner);
    ws_env_put(&plan->published, entry);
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
    if (ws_image_is_upload(image))
        image += strlen(WS_UPLOAD_PREFIX);
    if (ws_image_is_path(image))
        return strchr(image, ':')[1] != '\0';
    return ws_is_registry_image(image);
}

static gboolean
check_grants(const WsPlanInput *input, GError **error)
{
    for (const char *const *path = input->copy_in; path != NULL && *path != NULL; path++) {
        g_autofree char *normal = ws_normal_path(*path);
        if (normal == NULL)
            return ws_fail(error, WS_ERROR_INVALID,
                           "--copy-in needs an absolute path, not \"%.200s\"", *path);
    }
    for (const char *const *name = input->repo_names; name != NULL && *name != NULL; name++) {
        if (!ws_is_folder_name(*name) || strlen(WS_VOLUME_REPO) + strlen(*name) > NAME_MAX)
            return ws_fail(error, WS_ERROR_INVALID,
                           "\"%.200s\" cannot be the name of a repository's folder", *name);
    }
    return TRUE;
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
    return check_assignments(input->local_env, error) && check_assignments(input->env, error) &&
           check_grants(input, error);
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
    plan->config_path = g_strdup(input->config_path);
    plan->probe = input->config_text != NULL ? WS_PROBE_LOGIN_INTERACTIVE : WS_PROBE_NONE;
    ws_list_set(&plan->egress, input->egress);
    ws_list_set(&plan->secrets, input->secrets);
    for (const char *const *path = input->copy_in; path != NULL && *path != NULL; path++)
        ws_list_take(&plan->copy_in, ws_normal_path(*path));
    return plan;
}

static gboolean
has_origin(const WsPlan *plan)
{
    return plan->image != NULL || plan->build != NULL || plan->compose != NULL;
}

static gboolean
apply_config(WsPlan *plan, const WsPlanInput *input, GError **error)
{
    g_autoptr(WsJsonc) config = ws_jsonc_parse(input->config_path, input->config_text, error);
    g_auto(WsConfigReader) reader = ws_config_reader(plan, plan);
    reader.run_initialize = input->run_initialize;
    reader.has_image_flag = input->image != NULL;
    if (config == NULL || !ws_config_read(&reader, config, error))
        return FALSE;

    if (!has_origin(plan))
        ws_config_warn(&reader, config->place,
                       "there is no \"image\", so the built-in one is used");
    plan->configuration = ws_configuration_make(config, plan);
    return TRUE;
}

/* The caller's flags beat the config's mounts. */
static gboolean
add_repositories(WsPlan *plan, const char *const *names, GError **error)
{
    for (; names != NULL && *names != NULL; names++) {
        g_autofree char *place = g_strconcat(WS_VOLUME_REPO, *names, NULL);
        g_autofree char *target = g_strconcat("/workspaces/", *names, NULL);
        if (g_str_equal(target, plan->source_target) || ws_list_has(names + 1, *names))
            return ws_fail(error, WS_ERROR_INVALID,
                           "two sources would go to %s; leave out a --repo", target);
        ws_mounts_take(plan->mounts, ws_mount_new(WS_MOUNT_BIND, place, target, FALSE));
    }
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
    if (!add_repositories(plan, input->repo_names, error))
        return NULL;

    if (!has_origin(plan))
        plan->image = g_strdup(WS_BUILTIN_IMAGE);
    ws_plan_settle(plan);
    return g_steal_pointer(&plan);
}
