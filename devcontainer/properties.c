#include "devcontainer/properties.h"

#include <string.h>

#include "devcontainer/commands.h"
#include "devcontainer/environment.h"
#include "devcontainer/folders.h"
#include "devcontainer/names.h"
#include "devcontainer/network.h"

typedef enum {
    BOOLEAN = 1 << json_type_boolean,
    INTEGER = 1 << json_type_int,
    STRING = 1 << json_type_string,
    ARRAY = 1 << json_type_array,
    OBJECT = 1 << json_type_object,
    COMMAND = STRING | ARRAY | OBJECT,
    ANY = BOOLEAN | INTEGER | 1 << json_type_double | STRING | ARRAY | OBJECT,
} Types;

typedef enum {
    CONFIG = 1 << 0,
    LABEL = 1 << 1,
    BOTH = CONFIG | LABEL,
} Scope;

/* A property with neither @read nor @refusal is accepted, and has no effect. */
typedef struct {
    const char *name;
    Scope scope;
    Types types;
    gboolean (*read)(WsConfigReader *reader, const WsJsonc *node, GError **error);
    const char *refusal;  /* why it is refused, and what to do instead */
    gboolean reads_empty; /* "", [] or {} means something; else it is as if absent */
    gboolean is_early;    /* it gives a variable its value, so it is read before the others */
} Property;

static gboolean
read_image(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    if (reader->plan->image != NULL)
        return TRUE; /* --image */
    g_autofree char *image = ws_config_expand(reader, node->place, ws_jsonc_text(node), error);
    if (image == NULL)
        return FALSE;
    if (ws_is_host_image(image))
        return ws_fail_at(error, node->place,
                          "\"image\" must name an image in a registry; only --image can name one "
                          "on this host");
    if (!ws_is_registry_image(image))
        return ws_fail_at(error, node->place,
                          "\"image\" must be [HOST/]NAME[:TAG][@DIGEST], with the name in lower "
                          "case, not \"%.200s\"",
                          image);
    reader->plan->image = g_steal_pointer(&image);
    return TRUE;
}

static gboolean
read_user(WsConfigReader *reader, const WsJsonc *node, char **user, GError **error)
{
    g_autofree char *name = ws_config_expand(reader, node->place, ws_jsonc_text(node), error);
    if (name == NULL)
        return FALSE;
    if (ws_has_control_character(name))
        return ws_fail_at(error, node->place, "\"%s\" holds a control character", node->key);
    if (*g_strstrip(name) != '\0') {
        g_free(*user);
        *user = g_steal_pointer(&name);
    }
    return TRUE;
}

static gboolean
read_container_user(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    return read_user(reader, node, &reader->layer->container_user, error);
}

static gboolean
read_remote_user(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    return read_user(reader, node, &reader->layer->remote_user, error);
}

static char *
read_variable(WsConfigReader *reader, const WsJsonc *map, const WsJsonc *member, gboolean can_unset,
              GError **error)
{
    if (*member->key == '\0' || strchr(member->key, '=') != NULL)
        return ws_fail_null_at(error, member->key_place,
                               "a name in \"%s\" can neither be empty nor hold =", map->key);
    if (can_unset && member->value == NULL)
        return g_strdup(member->key);

    g_autofree char *what = g_strdup_printf("\"%s.%s\"", map->key, member->key);
    g_autofree char *value = ws_config_string(reader, member, what, error);
    return value == NULL ? NULL : g_strconcat(member->key, "=", value, NULL);
}

static gboolean
read_env(WsConfigReader *reader, const WsJsonc *map, GStrv *env, gboolean can_unset, GError **error)
{
    g_auto(GStrv) entries = g_new0(char *, map->children->len + 1);
    for (guint i = 0; i < map->children->len; i++) {
        entries[i] = read_variable(reader, map, map->children->pdata[i], can_unset, error);
        if (entries[i] == NULL)
            return FALSE;
    }
    ws_env_overlay(env, (const char *const *)entries);
    return TRUE;
}

static gboolean
read_container_env(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    return read_env(reader, node, &reader->layer->container_env, FALSE, error);
}

static gboolean
read_remote_env(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    return read_env(reader, node, &reader->layer->remote_env, TRUE, error);
}

/* @choices are parted by a comma and a space. */
static gboolean
check_choice(const WsJsonc *node, const char *choices, GError **error)
{
    g_auto(GStrv) list = g_strsplit(choices, ", ", -1);
    return g_strv_contains((const char *const *)list, ws_jsonc_text(node)) ||
           ws_fail_at(error, node->place, "\"%s\" must be one of %s", node->key, choices);
}

/* Every hook is waited for, which satisfies any choice. */
static gboolean
check_wait_for(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    return check_choice(node,
                        "initializeCommand, onCreateCommand, updateContentCommand, "
                        "postCreateCommand, postStartCommand, postAttachCommand",
                        error);
}

/* This is about the closing of an editor's window, and there is none. */
static gboolean
check_shutdown_action(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    return check_choice(node, "none, stopContainer, stopCompose", error);
}

static gboolean
check_user_env_probe(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    if (!check_choice(node, "none, loginShell, interactiveShell, loginInteractiveShell", error))
        return FALSE;
    if (!g_str_equal(ws_jsonc_text(node), "none"))
        ws_config_refuse(reader, node->key_place, "\"userEnvProbe\" other than \"none\"",
                         "set the variables in \"remoteEnv\"");
    return TRUE;
}

static gboolean
check_override_command(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    if (!json_object_get_boolean(node->value))
        ws_config_refuse(reader, node->key_place, "\"overrideCommand\": false",
                         "start the image's command from \"postStartCommand\"");
    return TRUE;
}

static gboolean
check_strings(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    for (guint i = 0; i < node->children->len; i++) {
        const WsJsonc *item = node->children->pdata[i];
        if (!ws_jsonc_is(item, json_type_string))
            return ws_fail_at(error, item->place, "each item of \"%s\" must be a string",
                              node->key);
    }
    return TRUE;
}

/* Options that lift a restriction are satisfied. One that asks for a restriction is not. */
static gboolean
check_security_options(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    static const char lifting[] = "^((seccomp|apparmor|systempaths)[=:]unconfined|label[=:]disable|"
                                  "no-new-privileges[=:]false)$";
    if (!check_strings(reader, node, error))
        return FALSE;
    for (guint i = 0; i < node->children->len; i++) {
        const WsJsonc *item = node->children->pdata[i];
        if (!g_regex_match_simple(lifting, ws_jsonc_text(item), 0, 0)) {
            ws_config_refuse(reader, item->place, "a \"securityOpt\" that adds a restriction",
                             "the virtual machine is the only boundary");
            break;
        }
    }
    return TRUE;
}

static gboolean
check_host_requirements(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    const WsJsonc *gpu = ws_jsonc_member(node, "gpu");
    if (gpu != NULL) {
        const char *wish = json_object_get_string(gpu->value);
        if (!g_str_equal(wish, "false") && !g_str_equal(wish, "optional"))
            ws_config_refuse(reader, gpu->key_place, "\"hostRequirements.gpu\"",
                             "a workspace has no GPU");
    }
    if (node->children->len > (gpu == NULL ? 0 : 1))
        ws_config_warn(reader, node->key_place,
                       "\"hostRequirements\" does not size the workspace, which may get less");
    return TRUE;
}

#define NO_BUILD "build the image first, and name it in \"image\""
#define NO_COMPOSE "a workspace is one container, from \"image\""

static const Property properties[] = {
    /* Honoured. */
    {"workspaceFolder", CONFIG, STRING, .read = ws_config_read_workspace_folder, .is_early = TRUE},
    {"workspaceMount", CONFIG, STRING, .read = ws_config_read_workspace_mount, .is_early = TRUE,
     .reads_empty = TRUE},
    {"image", CONFIG, STRING, .read = read_image, .reads_empty = TRUE},
    {"containerEnv", BOTH, OBJECT, .read = read_container_env},
    {"remoteEnv", BOTH, OBJECT, .read = read_remote_env},
    {"containerUser", BOTH, STRING, .read = read_container_user},
    {"remoteUser", BOTH, STRING, .read = read_remote_user},
    {"forwardPorts", BOTH, ARRAY, .read = ws_config_read_forward_ports},
    {"initializeCommand", CONFIG, COMMAND, .read = ws_config_read_hook},
    {"onCreateCommand", BOTH, COMMAND, .read = ws_config_read_hook},
    {"updateContentCommand", BOTH, COMMAND, .read = ws_config_read_hook},
    {"postCreateCommand", BOTH, COMMAND, .read = ws_config_read_hook},
    {"postStartCommand", BOTH, COMMAND, .read = ws_config_read_hook},
    {"postAttachCommand", BOTH, COMMAND, .read = ws_config_read_hook},

    /* Informational. What is meant for an editor is left for it to check. */
    {"$schema", CONFIG, .types = STRING},
    {"name", CONFIG, .types = STRING},
    {"id", LABEL, .types = STRING},
    {"secrets", CONFIG, .types = OBJECT},
    {"extensions", BOTH, .types = ANY},
    {"settings", BOTH, .types = ANY},
    {"devPort", BOTH, .types = ANY},
    {"portsAttributes", BOTH, .types = ANY},
    {"otherPortsAttributes", BOTH, .types = ANY},
    {"overrideFeatureInstallOrder", CONFIG, ARRAY, .read = check_strings},
    {"shutdownAction", BOTH, STRING, .read = check_shutdown_action},

    /* Satisfied by a VM with an init, a root with every capability, and a copy of the source. */
    {"init", BOTH, .types = BOOLEAN},
    {"privileged", BOTH, .types = BOOLEAN},
    {"capAdd", BOTH, ARRAY, .read = check_strings},
    {"updateRemoteUserUID", BOTH, .types = BOOLEAN},
    {"waitFor", BOTH, STRING, .read = check_wait_for},

    /* Accepted or refused by their value. */
    {"customizations", BOTH, OBJECT, .read = ws_config_read_customizations},
    {"hostRequirements", BOTH, OBJECT, .read = check_host_requirements},
    {"overrideCommand", BOTH, BOOLEAN, .read = check_override_command},
    {"securityOpt", BOTH, ARRAY, .read = check_security_options},
    {"userEnvProbe", BOTH, STRING, .read = check_user_env_probe},

    /* Refused. */
    {"build", CONFIG, OBJECT, .refusal = NO_BUILD},
    {"dockerFile", CONFIG, STRING, .refusal = NO_BUILD},
    {"context", CONFIG, STRING, .refusal = NO_BUILD},
    {"dockerComposeFile", CONFIG, STRING | ARRAY, .refusal = NO_COMPOSE},
    {"service", CONFIG, STRING, .refusal = NO_COMPOSE},
    {"runServices", CONFIG, ARRAY, .refusal = NO_COMPOSE},
    {"features", CONFIG, OBJECT, .refusal = "use an image that has them installed"},
    {"mounts", BOTH, ARRAY, .refusal = "a workspace has only its own disk"},
    {"runArgs", CONFIG, ARRAY, .refusal = "there is no container engine to pass them to"},
    {"appPort", CONFIG, INTEGER | STRING | ARRAY, .refusal = "list it in \"forwardPorts\""},
    {"entrypoint", LABEL, STRING, .refusal = "start it from \"postStartCommand\""},
};

static const Property *
find_property(const WsConfigReader *reader, const char *name)
{
    Scope scope = ws_config_is_label(reader) ? LABEL : CONFIG;
    for (gsize i = 0; i < G_N_ELEMENTS(properties); i++) {
        if ((properties[i].scope & scope) != 0 && g_str_equal(properties[i].name, name))
            return &properties[i];
    }
    return NULL;
}

static gboolean
check_type(const WsJsonc *node, Types types, GError **error)
{
    static const struct {
        Types type;
        const char *name;
    } names[] = {
        {BOOLEAN, "true or false"}, {INTEGER, "a whole number"}, {STRING, "a string"},
        {ARRAY, "an array"},        {OBJECT, "an object"},
    };
    if ((types & (1U << json_object_get_type(node->value))) != 0)
        return TRUE;

    g_autoptr(GString) expected = g_string_new(NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
        if ((types & names[i].type) != 0)
            g_string_append_printf(expected, "%s%s", expected->len > 0 ? " or " : "",
                                   names[i].name);
    }
    return ws_fail_at(error, node->place, "\"%s\" must be %s", node->key, expected->str);
}

static gboolean
read_property(WsConfigReader *reader, const Property *property, const WsJsonc *node, GError **error)
{
    if (property == NULL) {
        ws_config_warn(reader, node->key_place, "\"%s\" is not a property of %s, and was skipped",
                       node->key, ws_config_is_label(reader) ? "a label" : "devcontainer.json");
        return TRUE;
    }
    if (node->is_repeated)
        ws_config_warn(reader, node->key_place, "\"%s\" is given more than once; this one counts",
                       node->key);
    if (node->value == NULL)
        return TRUE;
    if (!check_type(node, property->types, error))
        return FALSE;
    if (ws_jsonc_is_empty(node) && !property->reads_empty)
        return TRUE;

    if (property->refusal != NULL) {
        g_autofree char *what = g_strdup_printf("\"%s\"", property->name);
        ws_config_refuse(reader, node->key_place, what, property->refusal);
    }
    return property->read == NULL || property->read(reader, node, error);
}

/* In the order of the table, not of the file. */
static gboolean
read_early_properties(WsConfigReader *reader, const WsJsonc *config, GError **error)
{
    for (const Property *property = properties; property->is_early; property++) {
        const WsJsonc *node = ws_jsonc_member(config, property->name);
        if (node != NULL && !read_property(reader, property, node, error))
            return FALSE;
    }
    ws_config_settle_folders(reader, config);
    return TRUE;
}

gboolean
ws_config_read(WsConfigReader *reader, const WsJsonc *config, GError **error)
{
    if (!ws_jsonc_is(config, json_type_object))
        return ws_fail_at(error, config->place, "the config must be an object, in { and }");
    if (!read_early_properties(reader, config, error))
        return FALSE;

    for (guint i = 0; i < config->children->len; i++) {
        const WsJsonc *node = config->children->pdata[i];
        const Property *property = find_property(reader, node->key);
        gboolean was_read = property != NULL && property->is_early;
        if (!was_read && !read_property(reader, property, node, error))
            return FALSE;
    }
    return TRUE;
}

void
ws_config_read_fragment(WsConfigReader *reader, const WsJsonc *fragment)
{
    if (!ws_jsonc_is(fragment, json_type_object)) {
        ws_config_warn(reader, fragment->place, "this is not an object, and was skipped");
        return;
    }
    for (guint i = 0; i < fragment->children->len; i++) {
        const WsJsonc *node = fragment->children->pdata[i];
        g_autoptr(GError) error = NULL;
        if (!read_property(reader, find_property(reader, node->key), node, &error))
            ws_plan_take_warning(
                reader->plan, g_strdup_printf("%s; \"%s\" was skipped", error->message, node->key));
    }
}
