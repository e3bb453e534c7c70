#include "devcontainer/origin.h"

#include <string.h>

#include "devcontainer/docker.h"
#include "devcontainer/host-paths.h"
#include "devcontainer/lists.h"
#include "devcontainer/names.h"

#define MAX_FEATURES 100

/* NULL also for a member that is empty, and for no @object. */
static const WsJsonc *
given(const WsJsonc *object, const char *key)
{
    const WsJsonc *member = object != NULL ? ws_jsonc_member(object, key) : NULL;
    return member == NULL || ws_jsonc_is_empty(member) ? NULL : member;
}

static const WsJsonc *
find_dockerfile(const WsJsonc *config)
{
    const WsJsonc *deprecated = given(config, "dockerFile");
    return deprecated != NULL ? deprecated : given(given(config, "build"), "dockerfile");
}

gboolean
ws_config_uses_compose(const WsConfigReader *reader, const WsJsonc *config)
{
    const WsJsonc *files = ws_jsonc_member(config, "dockerComposeFile");
    return !reader->has_image_flag && find_dockerfile(config) == NULL &&
           given(config, "image") == NULL && files != NULL &&
           (!ws_jsonc_is_empty(files) || given(config, "service") != NULL);
}

static gboolean
read_image(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    g_autofree char *image = ws_config_expand(reader, node->place, ws_jsonc_text(node), error);
    if (image == NULL)
        return FALSE;
    if (ws_is_host_image(image))
        return ws_fail_at(error, node->place,
                          "\"image\" must name an image in a registry; only --image can name one "
                          "on this host");
    if (strstr(image, "${templateOption:") != NULL)
        ws_config_refuse(reader, node->place,
                         "\"image\" has a placeholder of a template; put a value in its place");
    else if (!ws_is_registry_image(image))
        return ws_fail_at(error, node->place,
                          "\"image\" must be [HOST/]NAME[:TAG][@DIGEST], with the name in lower "
                          "case, not \"%.200s\"",
                          image);
    reader->plan->image = g_steal_pointer(&image);
    return TRUE;
}

/* @node is a path that starts in the config's folder. */
static char *
read_path(WsConfigReader *reader, const WsJsonc *node, const char *name, GError **error)
{
    g_autofree char *what = g_strdup_printf("each path in \"%s\"", name);
    g_autofree char *text = ws_config_string(reader, node, what, error);
    g_autofree char *folder = ws_config_folder(reader->plan);
    return text == NULL ? NULL : ws_config_source_path(reader, node->place, folder, text);
}

/* An array of strings, or one string, or NULL. */
static gboolean
read_strings(WsConfigReader *reader, const WsJsonc *node, GStrv *list, GError **error)
{
    if (node == NULL)
        return TRUE;
    g_autofree char *what = g_strdup_printf("each item of \"%s\"", node->key);
    for (guint i = 0; i < ws_jsonc_count(node); i++) {
        char *text = ws_config_string(reader, ws_jsonc_item(node, i), what, error);
        if (text == NULL)
            return FALSE;
        ws_list_take(list, text);
    }
    return TRUE;
}

/* The text that a string, number or boolean has in a variable. */
static char *
read_scalar(WsConfigReader *reader, const WsJsonc *node, const char *key, GError **error)
{
    if (node->value == NULL || ws_jsonc_is(node, json_type_array) ||
        ws_jsonc_is(node, json_type_object))
        return ws_fail_null_at(error, node->place,
                               "\"%s\" must be a string, a number, true or false", key);
    return ws_config_expand(reader, node->place, json_object_get_string(node->value), error);
}

/* The same, or for an array the texts of its items with commas between. */
static char *
read_value(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < ws_jsonc_count(node); i++) {
        g_autofree char *part = read_scalar(reader, ws_jsonc_item(node, i), node->key, error);
        if (part == NULL)
            return NULL;
        g_string_append_printf(text, "%s%s", i > 0 ? "," : "", part);
    }
    return g_strdup(text->str);
}

/* Appends NAME=VALUE for each member of @map, which may be NULL, that is not null. */
static gboolean
read_assignments(WsConfigReader *reader, const WsJsonc *map, GStrv *list, GError **error)
{
    for (guint i = 0; map != NULL && i < map->children->len; i++) {
        const WsJsonc *member = map->children->pdata[i];
        if (member->value == NULL)
            continue;
        if (!ws_config_check_name(map, member, error))
            return FALSE;
        g_autofree char *value = read_value(reader, member, error);
        if (value == NULL)
            return FALSE;
        ws_list_take(list, g_strconcat(member->key, "=", value, NULL));
    }
    return TRUE;
}

static gboolean
read_build(WsConfigReader *reader, const WsJsonc *config, GError **error)
{
    const WsJsonc *object = given(config, "build");
    const WsJsonc *dockerfile = find_dockerfile(config);
    const WsJsonc *context = given(object, "context");
    if (given(config, "context") != NULL && dockerfile == given(config, "dockerFile"))
        context = given(config, "context");
    else if (given(config, "context") != NULL)
        ws_config_warn(reader, given(config, "context")->key_place,
                       "\"context\" counts only with \"dockerFile\"; move it into \"build\"");

    WsBuild *build = reader->plan->build = ws_build_new();
    if ((build->dockerfile = read_path(reader, dockerfile, dockerfile->key, error)) == NULL)
        return FALSE;
    build->context = context != NULL ? read_path(reader, context, context->key, error)
                                     : g_path_get_dirname(build->dockerfile);
    if (build->context == NULL)
        return FALSE;
    const WsJsonc *target = given(object, "target");
    if (target != NULL && (build->target = read_scalar(reader, target, "target", error)) == NULL)
        return FALSE;
    if (g_strcmp0(build->target, "") == 0)
        g_clear_pointer(&build->target, g_free);
    return read_assignments(reader, given(object, "args"), &build->args, error) &&
           read_strings(reader, given(object, "options"), &build->options, error);
}

static gboolean
check_service_name(const char *name, WsPlace place, GError **error)
{
    return ws_is_service_name(name) ||
           ws_fail_at(error, place,
                      "\"%.200s\" cannot name a service; use letters, digits and _ . -", name);
}

static gboolean
read_compose(WsConfigReader *reader, const WsJsonc *config, GError **error)
{
    const WsJsonc *files = ws_jsonc_member(config, "dockerComposeFile");
    const WsJsonc *service = given(config, "service");
    if (service == NULL)
        return ws_fail_at(error, files->key_place,
                          "\"dockerComposeFile\" needs \"service\", which names the workspace");
    WsCompose *compose = reader->plan->compose = g_new0(WsCompose, 1);
    compose->files = g_new0(char *, 1);
    for (guint i = 0; !ws_jsonc_is_empty(files) && i < ws_jsonc_count(files); i++) {
        char *path = read_path(reader, ws_jsonc_item(files, i), files->key, error);
        if (path == NULL)
            return FALSE;
        ws_list_take(&compose->files, path);
    }
    compose->service = read_scalar(reader, service, service->key, error);
    if (compose->service == NULL || !check_service_name(compose->service, service->place, error))
        return FALSE;

    const WsJsonc *others = given(config, "runServices");
    compose->run_services = others != NULL ? g_new0(char *, 1) : NULL;
    if (!read_strings(reader, others, &compose->run_services, error))
        return FALSE;
    for (guint i = 0; others != NULL && i < others->children->len; i++) {
        if (!check_service_name(compose->run_services[i], ws_jsonc_item(others, i)->place, error))
            return FALSE;
    }
    return TRUE;
}

/* "cacheFrom" would only make a build quicker, and the builder keeps a cache of its own. */
static gboolean
check_build(WsConfigReader *reader, const WsJsonc *build, GError **error)
{
    static const WsKey keys[] = {
        {"dockerfile", WS_TYPE_STRING},
        {"context", WS_TYPE_STRING},
        {"target", WS_TYPE_STRING},
        {"args", WS_TYPE_OBJECT},
        {"options", WS_TYPE_ARRAY},
        {"cacheFrom", WS_TYPE_STRING | WS_TYPE_ARRAY},
        {0},
    };
    return build == NULL || ws_config_check_keys(reader, build, "\"build\"", keys, error);
}

static void
warn_of_unused(WsConfigReader *reader, const WsJsonc *config, const char *key, const char *why)
{
    const WsJsonc *node = given(config, key);
    if (node != NULL)
        ws_config_warn(reader, node->key_place, "\"%s\" was skipped, as %s", key, why);
}

gboolean
ws_config_read_origin(WsConfigReader *reader, const WsJsonc *config, GError **error)
{
    if (!check_build(reader, given(config, "build"), error))
        return FALSE;
    if (reader->has_image_flag) {
        warn_of_unused(reader, config, "dockerComposeFile", "--image is given");
        return TRUE;
    }
    if (find_dockerfile(config) != NULL) {
        warn_of_unused(reader, config, "image", "there is a Dockerfile");
        warn_of_unused(reader, config, "dockerComposeFile", "there is a Dockerfile");
        return read_build(reader, config, error);
    }
    warn_of_unused(reader, config, "build", "it has no \"dockerfile\"");
    if (ws_config_uses_compose(reader, config))
        return read_compose(reader, config, error);

    const WsJsonc *image = ws_jsonc_member(config, "image");
    if (image == NULL) {
        warn_of_unused(reader, config, "service", "there is no \"dockerComposeFile\"");
        return TRUE;
    }
    warn_of_unused(reader, config, "dockerComposeFile", "there is an \"image\"");
    return read_image(reader, image, error);
}

/* A string stands for the version. The reference implementation installs even for false. */
static gboolean
read_options(WsConfigReader *reader, const WsJsonc *node, GStrv *options, GError **error)
{
    if (!ws_config_check_type(node, WS_TYPE_BOOLEAN | WS_TYPE_STRING | WS_TYPE_OBJECT, error))
        return FALSE;
    if (!ws_jsonc_is(node, json_type_string))
        return read_assignments(reader, node, options, error);
    g_autofree char *version = read_scalar(reader, node, node->key, error);
    if (version != NULL)
        ws_list_take(options, g_strconcat("version=", version, NULL));
    return version != NULL;
}

static gboolean
read_feature(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    g_autoptr(WsFeatureRequest) request = g_new0(WsFeatureRequest, 1);
    request->reference = g_strdup(node->key);
    request->options = g_new0(char *, 1);
    request->place = ws_place_name(node->key_place);
    if (!read_options(reader, node, &request->options, error))
        return FALSE;
    if (*node->key == '.' || *node->key == '/') {
        g_autofree char *folder = ws_config_folder(reader->plan);
        g_free(ws_config_source_path(reader, node->key_place, folder, node->key));
    }

    WsDockerFeature docker = ws_docker_feature_of(node->key);
    if (docker != WS_DOCKER_FEATURE_NONE)
        ws_docker_stand_in(reader->plan, reader->plan, docker);
    else
        g_ptr_array_add(reader->plan->features, g_steal_pointer(&request));
    return TRUE;
}

gboolean
ws_config_read_features(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    if (node->children->len > MAX_FEATURES)
        return ws_fail_at(error, node->place, "there can be %d Features at most", MAX_FEATURES);
    for (guint i = 0; i < node->children->len; i++) {
        const WsJsonc *member = node->children->pdata[i];
        if (member->value != NULL && !read_feature(reader, member, error))
            return FALSE;
    }
    return TRUE;
}

gboolean
ws_config_read_feature_order(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    g_auto(GStrv) order = g_new0(char *, 1);
    if (!read_strings(reader, node, &order, error))
        return FALSE;
    for (GStrv id = order; *id != NULL; id++) {
        if (ws_docker_feature_of(*id) == WS_DOCKER_FEATURE_NONE)
            ws_list_take(&reader->plan->feature_order, g_strdup(*id));
    }
    return TRUE;
}
