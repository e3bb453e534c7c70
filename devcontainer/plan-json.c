/* A plan as JSON: the stored form, and the one for `workspace plan --json`. */
#include "devcontainer/plan-private.h"

#include <string.h>

#include "common/error.h"
#include "devcontainer/names.h"

#define FORMAT_VERSION 1

typedef struct {
    const char *key;
    glong offset; /* in WsPlan */
    gboolean is_optional;
} Field;

#define FIELD(name) .key = #name, .offset = G_STRUCT_OFFSET(WsPlan, name)

static const Field strings[] = {
    {FIELD(image)},
    {FIELD(source_target)},
    {FIELD(workspace_folder)},
    {FIELD(container_user), .is_optional = TRUE},
    {FIELD(remote_user), .is_optional = TRUE},
    {FIELD(local_folder)},
    {FIELD(folder_name)},
    {FIELD(id)},
};

static const Field lists[] = {
    {FIELD(image_env)},  {FIELD(container_env)}, {FIELD(remote_env)},
    {FIELD(caller_env)}, {FIELD(local_env)},     {FIELD(forward_ports), .is_optional = TRUE},
};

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

char *
ws_plan_to_json(const WsPlan *plan)
{
    g_autoptr(json_object) object = json_object_new_object();
    ws_json_set_int(object, "version", FORMAT_VERSION);
    for (gsize i = 0; i < G_N_ELEMENTS(strings); i++)
        ws_json_set_string(object, strings[i].key,
                           G_STRUCT_MEMBER(char *, plan, strings[i].offset));
    for (gsize i = 0; i < G_N_ELEMENTS(lists); i++)
        ws_json_set_strv(object, lists[i].key,
                         G_STRUCT_MEMBER(const char *const *, plan, lists[i].offset));
    ws_json_set_bool(object, "has_image", plan->has_image);
    json_object_object_add(object, "hooks", write_hooks(plan));
    add_configuration_and_warnings(object, plan);
    return ws_json_format(object, FALSE);
}

json_object *
ws_plan_describe(const WsPlan *plan)
{
    json_object *object = json_object_new_object();
    ws_json_set_string(object, "image", plan->image);
    ws_json_set_string(object, "workspaceFolder", plan->workspace_folder);
    add_configuration_and_warnings(object, plan);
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

static void
read_fields(WsPlan *plan, WsJsonReader *reader)
{
    for (gsize i = 0; i < G_N_ELEMENTS(strings); i++) {
        if (!strings[i].is_optional)
            ws_json_require(reader, strings[i].key);
        G_STRUCT_MEMBER(char *, plan, strings[i].offset) =
            ws_json_read_string(reader, strings[i].key);
    }
    for (gsize i = 0; i < G_N_ELEMENTS(lists); i++) {
        GStrv *list = G_STRUCT_MEMBER_P(plan, lists[i].offset);
        if (!lists[i].is_optional)
            ws_json_require(reader, lists[i].key);
        GStrv stored = ws_json_read_strv(reader, lists[i].key);
        if (stored != NULL) {
            g_strfreev(*list);
            *list = stored;
        }
    }

    ws_json_require(reader, "has_image");
    plan->has_image = ws_json_read_bool(reader, "has_image", FALSE);
    plan->configuration =
        json_object_get(require_member(reader, "configuration", json_type_object));
    g_auto(GStrv) warnings = ws_json_read_strv(reader, "warnings");
    for (gsize i = 0; warnings != NULL && warnings[i] != NULL; i++)
        g_ptr_array_add(plan->warnings, g_strdup(warnings[i]));
}

static gboolean
is_normal(const char *path)
{
    g_autofree char *normal = ws_normal_path(path);
    return g_strcmp0(normal, path) == 0;
}

/* The promises of plan.h, on which callers rely. */
static gboolean
check_promises(const WsPlan *plan, GError **error)
{
    if (!is_normal(plan->source_target) || !ws_is_source_target(plan->source_target) ||
        !is_normal(plan->workspace_folder))
        return ws_fail(error, WS_ERROR_CORRUPT, "a folder is not allowed");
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

    read_fields(plan, &reader);
    json_object *hooks = require_member(&reader, "hooks", json_type_object);
    return ws_json_reader_finish(&reader, error) && read_hooks(plan, hooks, error) &&
           check_promises(plan, error);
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
