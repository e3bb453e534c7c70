/* A plan as JSON: the stored form, and the one for `workspace plan --json`. */
#include "devcontainer/plan-private.h"

#include <string.h>

#include "common/error.h"
#include "devcontainer/names.h"
#include "devcontainer/plan-fields.h"

#define FORMAT_VERSION 2

static json_object *
write_step(const GPtrArray *step)
{
    json_object *commands = json_object_new_array();
    for (guint i = 0; i < step->len; i++) {
        const WsCommand *command = step->pdata[i];
        json_object *object = json_object_new_object();
        ws_json_set_string(object, "label", command->label);
        ws_json_set_strv(object, "argv", (const char *const *)command->argv);
        json_object_array_add(commands, object);
    }
    return commands;
}

static json_object *
write_hooks(const WsPlan *plan)
{
    json_object *hooks = json_object_new_object();
    for (WsHook hook = 0; hook < WS_HOOK_COUNT; hook++) {
        json_object *steps = json_object_new_array();
        for (guint i = 0; i < plan->hooks[hook]->len; i++)
            json_object_array_add(steps, write_step(plan->hooks[hook]->pdata[i]));
        json_object_object_add(hooks, ws_hook_name(hook), steps);
    }
    return hooks;
}

/* The configuration is copied because json-c writes to an object in order to format it, and a
 * plan may be read on several threads. */
static void
add_configuration_and_warnings(json_object *object, const WsPlan *plan)
{
    json_object *configuration = NULL;
    json_object_deep_copy(plan->configuration, &configuration, NULL);
    json_object_object_add(object, "configuration", configuration);

    json_object *warnings = json_object_new_array();
    for (guint i = 0; i < plan->warnings->len; i++)
        json_object_array_add(warnings, ws_json_new_string(plan->warnings->pdata[i]));
    json_object_object_add(object, "warnings", warnings);
}

static json_object *
write_features(const WsPlan *plan)
{
    json_object *features = json_object_new_array();
    for (guint i = 0; i < plan->features->len; i++) {
        const WsFeatureRequest *request = plan->features->pdata[i];
        json_object *object = json_object_new_object();
        ws_json_set_string(object, "reference", request->reference);
        ws_json_set_strv(object, "options", (const char *const *)request->options);
        ws_json_set_string(object, "place", request->place);
        json_object_array_add(features, object);
    }
    return features;
}

/* What the two forms have in common. */
static void
add_parts(json_object *object, const WsPlan *plan)
{
    json_object *mounts = json_object_new_array();
    for (guint i = 0; i < plan->mounts->len; i++)
        json_object_array_add(mounts, ws_mount_to_json(plan->mounts->pdata[i]));
    json_object_object_add(object, "build",
                           plan->build != NULL ? ws_build_to_json(plan->build) : NULL);
    json_object_object_add(object, "features", write_features(plan));
    json_object_object_add(object, "mounts", mounts);
    add_configuration_and_warnings(object, plan);
}

char *
ws_plan_to_json(const WsPlan *plan)
{
    g_autoptr(json_object) object = json_object_new_object();
    ws_json_set_int(object, "version", FORMAT_VERSION);
    ws_plan_write_fields(plan, object);
    json_object_object_add(object, "hooks", write_hooks(plan));
    if (plan->compose != NULL)
        json_object_object_add(object, "compose", ws_compose_to_json(plan->compose));
    add_parts(object, plan);
    return ws_json_format(object, FALSE);
}

static json_object *
describe_compose(const WsCompose *compose)
{
    json_object *object = json_object_new_object();
    ws_json_set_strv(object, "files", (const char *const *)compose->files);
    ws_json_set_string(object, "service", compose->service);
    if (compose->run_services != NULL)
        ws_json_set_strv(object, "run_services", (const char *const *)compose->run_services);
    return object;
}

json_object *
ws_plan_describe(const WsPlan *plan)
{
    json_object *object = json_object_new_object();
    g_autofree char *folder =
        g_strconcat(plan->workspace_folder, plan->folder_has_slash ? "/" : "", NULL);
    ws_json_set_string(object, "image", plan->image);
    ws_json_set_string(object, "workspaceFolder", folder);
    json_object_object_add(object, "compose",
                           plan->compose != NULL ? describe_compose(plan->compose) : NULL);
    ws_json_set_bool(object, "docker", plan->has_docker);
    ws_json_set_strv(object, "forward_ports", (const char *const *)plan->forward_ports);
    ws_json_set_string(object, "refusal", plan->refusal);
    add_parts(object, plan);
    return object;
}

static gboolean
read_command(GPtrArray *step, json_object *object, GError **error)
{
    g_auto(WsJsonReader) reader = ws_json_reader(object);
    g_autofree char *label = ws_json_read_string(&reader, "label");
    g_auto(GStrv) argv = ws_json_read_strv(&reader, "argv");
    if (!ws_json_reader_finish(&reader, error))
        return FALSE;
    if (argv == NULL || argv[0] == NULL)
        return ws_fail(error, WS_ERROR_CORRUPT, "a command is empty");
    ws_step_take(step, g_steal_pointer(&label), g_steal_pointer(&argv));
    return TRUE;
}

static gboolean
read_step(GPtrArray *steps, json_object *commands, GError **error)
{
    if (!json_object_is_type(commands, json_type_array))
        return ws_fail(error, WS_ERROR_CORRUPT, "a step is not an array");
    GPtrArray *step = ws_step_new();
    g_ptr_array_add(steps, step);
    for (gsize i = 0; i < json_object_array_length(commands); i++) {
        if (!read_command(step, json_object_array_get_idx(commands, i), error))
            return FALSE;
    }
    return TRUE;
}

static json_object *
require_member(WsJsonReader *reader, const char *key, json_type type)
{
    ws_json_require(reader, key);
    return ws_json_read_member(reader, key, type);
}

static gboolean
read_hooks(WsPlan *plan, json_object *hooks, GError **error)
{
    g_auto(WsJsonReader) reader = ws_json_reader(hooks);
    for (WsHook hook = 0; hook < WS_HOOK_COUNT; hook++) {
        json_object *steps = require_member(&reader, ws_hook_name(hook), json_type_array);
        for (gsize i = 0; steps != NULL && i < json_object_array_length(steps); i++) {
            if (!read_step(plan->hooks[hook], json_object_array_get_idx(steps, i), error))
                return FALSE;
        }
    }
    return ws_json_reader_finish(&reader, error);
}

static gboolean
read_feature(WsPlan *plan, json_object *object, GError **error)
{
    g_auto(WsJsonReader) reader = ws_json_reader(object);
    ws_json_require(&reader, "reference");
    ws_json_require(&reader, "options");
    ws_json_require(&reader, "place");
    WsFeatureRequest *request = g_new0(WsFeatureRequest, 1);
    request->reference = ws_json_read_string(&reader, "reference");
    request->options = ws_json_read_strv(&reader, "options");
    request->place = ws_json_read_string(&reader, "place");
    g_ptr_array_add(plan->features, request);
    return ws_json_reader_finish(&reader, error);
}

/* Version 1 has none of these. */
static gboolean
read_parts(WsPlan *plan, json_object *object, GError **error)
{
    g_auto(WsJsonReader) reader = ws_json_reader(object);
    json_object *build = ws_json_read_member(&reader, "build", json_type_object);
    json_object *compose = ws_json_read_member(&reader, "compose", json_type_object);
    json_object *features = ws_json_read_member(&reader, "features", json_type_array);
    json_object *mounts = ws_json_read_member(&reader, "mounts", json_type_array);
    if (!ws_json_reader_finish(&reader, error) ||
        (build != NULL && (plan->build = ws_build_from_json(build, error)) == NULL) ||
        (compose != NULL && (plan->compose = ws_compose_from_json(compose, error)) == NULL))
        return FALSE;
    for (gsize i = 0; features != NULL && i < json_object_array_length(features); i++) {
        if (!read_feature(plan, json_object_array_get_idx(features, i), error))
            return FALSE;
    }
    for (gsize i = 0; mounts != NULL && i < json_object_array_length(mounts); i++) {
        WsMount *mount = ws_mount_from_json(json_object_array_get_idx(mounts, i), error);
        if (mount == NULL)
            return FALSE;
        ws_mounts_take(plan->mounts, mount);
    }
    return TRUE;
}

static void
read_configuration_and_warnings(WsPlan *plan, WsJsonReader *reader)
{
    plan->configuration =
        json_object_get(require_member(reader, "configuration", json_type_object));
    g_auto(GStrv) warnings = ws_json_read_strv(reader, "warnings");
    for (gsize i = 0; warnings != NULL && warnings[i] != NULL; i++)
        g_ptr_array_add(plan->warnings, g_strdup(warnings[i]));
}

/* The promises of plan.h, on which callers rely. */
static gboolean
check_promises(const WsPlan *plan, GError **error)
{
    if (!ws_is_normal_path(plan->source_target) || !ws_is_source_target(plan->source_target) ||
        !ws_is_normal_path(plan->workspace_folder))
        return ws_fail(error, WS_ERROR_CORRUPT, "a folder is not allowed");
    if (plan->image == NULL && plan->build == NULL && plan->compose == NULL)
        return ws_fail(error, WS_ERROR_CORRUPT, "the image is missing");
    if (plan->has_image && (plan->container_user == NULL || plan->remote_user == NULL))
        return ws_fail(error, WS_ERROR_CORRUPT, "a user is missing");
    return TRUE;
}

static gboolean
read_plan(WsPlan *plan, const char *text, GError **error)
{
    g_autoptr(json_object) object = ws_json_parse(text, strlen(text), error);
    if (object == NULL)
        return FALSE;
    g_auto(WsJsonReader) reader = ws_json_reader(object);
    ws_json_require(&reader, "version");
    gint64 version = ws_json_read_int(&reader, "version", 1, G_MAXINT64, FORMAT_VERSION);
    if (version > FORMAT_VERSION)
        return ws_fail(error, WS_ERROR_UNSUPPORTED,
                       "the stored plan has format %" G_GINT64_FORMAT
                       ", and this version of workspaced reads only up to %d; upgrade it",
                       version, FORMAT_VERSION);

    ws_plan_read_fields(plan, &reader);
    read_configuration_and_warnings(plan, &reader);
    json_object *hooks = require_member(&reader, "hooks", json_type_object);
    return ws_json_reader_finish(&reader, error) && read_hooks(plan, hooks, error) &&
           read_parts(plan, object, error) && check_promises(plan, error);
}

WsPlan *
ws_plan_from_json(const char *text, GError **error)
{
    g_autoptr(WsPlan) plan = ws_plan_new_empty();
    g_autoptr(GError) cause = NULL;
    if (read_plan(plan, text, &cause))
        return g_steal_pointer(&plan);
    if (g_error_matches(cause, WS_ERROR, WS_ERROR_UNSUPPORTED))
        return ws_fail_null(error, WS_ERROR_UNSUPPORTED, "%s", cause->message);
    return ws_fail_null(error, WS_ERROR_CORRUPT, "the stored plan is damaged: %s", cause->message);
}
