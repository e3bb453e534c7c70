/* A service's image or build. */
#include <string.h>

#include "common/error.h"
#include "devcontainer/compose-model.h"
#include "devcontainer/names.h"

static void
add_option(GStrvBuilder *options, const char *flag, const char *value)
{
    g_autofree char *word = g_strconcat(flag, "=", value, NULL);
    if (value != NULL)
        g_strv_builder_add(options, word);
}

static void
add_each(GStrvBuilder *options, const char *flag, GStrv taken)
{
    g_auto(GStrv) values = taken;
    for (GStrv value = values; *value != NULL; value++)
        add_option(options, flag, *value);
}

static void
add_contexts(const WsModel *model, const char *name, json_object *build, GStrvBuilder *options)
{
    g_auto(GStrv) contexts = ws_model_pairs(build, "additional_contexts");
    for (GStrv context = contexts; *context != NULL; context++) {
        char *place = strchr(*context, '=');
        *place++ = '\0';
        g_autofree char *path = ws_model_source_path(model, place);
        g_autofree char *value = g_strconcat(*context, "=", path != NULL ? path : place, NULL);
        if (*place == '/' && path == NULL)
            ws_model_warn(model, name,
                          "the build context \"%s\" is outside the source, and was "
                          "skipped",
                          *context);
        else
            add_option(options, "--build-context", value);
    }
}

static void
add_secrets(const WsModel *model, const char *name, json_object *build, GStrvBuilder *options)
{
    g_autoptr(GPtrArray) uses = ws_model_items(build, "secrets");
    for (guint i = 0; i < uses->len; i++) {
        const char *source = ws_model_text(uses->pdata[i], "source");
        const char *target = ws_model_text(uses->pdata[i], "target");
        json_object *secret = ws_model_object(ws_model_object(model->root, "secrets"), source);
        g_autofree char *path = ws_model_source_path(model, ws_model_text(secret, "file"));
        if (path != NULL) {
            g_autofree char *value =
                g_strdup_printf("id=%s,src=%s", target != NULL ? target : source, path);
            add_option(options, "--secret", value);
        } else if (source != NULL) {
            ws_model_warn(model, name,
                          "the build's secret \"%s\" is no file in the source, and "
                          "was skipped",
                          source);
        }
    }
}

static GStrv
read_options(const WsModel *model, const char *name, json_object *build)
{
    g_autoptr(GStrvBuilder) options = g_strv_builder_new();
    add_option(options, "--network", ws_model_text(build, "network"));
    add_option(options, "--shm-size", ws_model_text(build, "shm_size"));
    add_each(options, "--add-host", ws_model_words(build, "extra_hosts"));
    add_each(options, "--label", ws_model_pairs(build, "labels"));
    add_contexts(model, name, build, options);
    add_secrets(model, name, build, options);
    if (json_object_object_get(build, "ssh") != NULL)
        ws_model_warn(model, name, "the build's \"ssh\" was skipped: a builder has no keys");
    return g_strv_builder_end(options);
}

static WsBuild *
read_build(const WsModel *model, const char *name, json_object *object, GError **error)
{
    const char *context = ws_model_text(object, "context");
    const char *file = ws_model_text(object, "dockerfile");
    if (context == NULL || *context != '/')
        return ws_fail_null(error, WS_ERROR_UNSUPPORTED,
                            "service %s: the context of its build is not a folder; put it in the "
                            "source, as a submodule if need be",
                            name);

    g_autofree char *dockerfile =
        g_canonicalize_filename(file != NULL ? file : "Dockerfile", context);
    g_autoptr(WsBuild) build = g_new0(WsBuild, 1);
    build->context = ws_model_source_path(model, context);
    build->dockerfile_text = g_strdup(ws_model_text(object, "dockerfile_inline"));
    if (build->dockerfile_text == NULL)
        build->dockerfile = ws_model_source_path(model, dockerfile);
    build->target = g_strdup(ws_model_text(object, "target"));
    build->args = ws_model_pairs(object, "args");
    build->options = read_options(model, name, object);
    if (build->context == NULL || (build->dockerfile == NULL && build->dockerfile_text == NULL))
        return ws_fail_null(
            error, WS_ERROR_DENIED,
            "service %s: the %s of its build is outside the source; give `workspace "
            "up` a folder that holds it, and the config with --config",
            name, build->context == NULL ? "context" : "Dockerfile");
    return g_steal_pointer(&build);
}

/* One service often runs the image that another builds. */
static json_object *
find_build(const WsModel *model, json_object *service)
{
    json_object *build = ws_model_object(service, "build");
    const char *image = ws_model_text(service, "image");
    g_auto(GStrv) names = ws_model_keys(model->services);
    for (GStrv name = names; build == NULL && image != NULL && *name != NULL; name++) {
        json_object *other = ws_model_object(model->services, *name);
        if (ws_model_is(other, "image", image))
            build = ws_model_object(other, "build");
    }
    return build;
}

gboolean
ws_model_read_image(const WsModel *model, const char *name, char **out_image, WsBuild **out_build,
                    GError **error)
{
    json_object *service = ws_model_object(model->services, name);
    json_object *build = find_build(model, service);
    if (build != NULL)
        return (*out_build = read_build(model, name, build, error)) != NULL;

    const char *image = ws_model_text(service, "image");
    if (image == NULL || !ws_is_registry_image(image))
        return ws_fail(error, WS_ERROR_INVALID,
                       "service %s: its image must be [HOST/]NAME[:TAG][@DIGEST] with the name in "
                       "lower case, not \"%.200s\"",
                       name, image != NULL ? image : "");
    *out_image = g_strdup(image);
    return TRUE;
}
