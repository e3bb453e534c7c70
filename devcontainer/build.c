#include "devcontainer/build.h"

#include "common/error.h"
#include "devcontainer/names.h"

WsBuild *
ws_build_new(void)
{
    WsBuild *build = g_new0(WsBuild, 1);
    build->args = g_new0(char *, 1);
    build->options = g_new0(char *, 1);
    return build;
}

void
ws_build_free(WsBuild *build)
{
    if (build == NULL)
        return;
    g_free(build->dockerfile);
    g_free(build->dockerfile_text);
    g_free(build->context);
    g_free(build->target);
    g_strfreev(build->args);
    g_strfreev(build->options);
    g_free(build);
}

json_object *
ws_build_to_json(const WsBuild *build)
{
    json_object *object = json_object_new_object();
    ws_json_set_string(object, "dockerfile", build->dockerfile);
    ws_json_set_string(object, "dockerfile_text", build->dockerfile_text);
    ws_json_set_string(object, "context", build->context);
    ws_json_set_string(object, "target", build->target);
    ws_json_set_strv(object, "args", (const char *const *)build->args);
    ws_json_set_strv(object, "options", (const char *const *)build->options);
    return object;
}

WsBuild *
ws_build_from_json(json_object *object, GError **error)
{
    g_auto(WsJsonReader) reader = ws_json_reader(object);
    ws_json_require(&reader, "context");
    ws_json_require(&reader, "args");
    ws_json_require(&reader, "options");
    g_autoptr(WsBuild) build = g_new0(WsBuild, 1);
    build->dockerfile = ws_json_read_string(&reader, "dockerfile");
    build->dockerfile_text = ws_json_read_string(&reader, "dockerfile_text");
    build->context = ws_json_read_string(&reader, "context");
    build->target = ws_json_read_string(&reader, "target");
    build->args = ws_json_read_strv(&reader, "args");
    build->options = ws_json_read_strv(&reader, "options");
    if (!ws_json_reader_finish(&reader, error))
        return NULL;
    if ((build->dockerfile == NULL) == (build->dockerfile_text == NULL) ||
        (build->dockerfile != NULL && !ws_is_source_path(build->dockerfile)) ||
        !ws_is_source_path(build->context))
        return ws_fail_null(error, WS_ERROR_CORRUPT, "a path of a build is not allowed");
    return g_steal_pointer(&build);
}

void
ws_feature_request_free(WsFeatureRequest *request)
{
    if (request == NULL)
        return;
    g_free(request->reference);
    g_strfreev(request->options);
    g_free(request->place);
    g_free(request);
}
