#include "devcontainer/compose.h"

void
ws_compose_free(WsCompose *compose)
{
    if (compose == NULL)
        return;
    g_strfreev(compose->files);
    g_free(compose->service);
    g_strfreev(compose->run_services);
    g_free(compose->model);
    g_free(compose->source_folder);
    g_free(compose->project);
    g_clear_pointer(&compose->services, g_ptr_array_unref);
    g_free(compose);
}

json_object *
ws_compose_to_json(const WsCompose *compose)
{
    json_object *object = json_object_new_object();
    ws_json_set_strv(object, "files", (const char *const *)compose->files);
    ws_json_set_string(object, "service", compose->service);
    if (compose->run_services != NULL)
        ws_json_set_strv(object, "run_services", (const char *const *)compose->run_services);
    ws_json_set_string(object, "model", compose->model);
    ws_json_set_string(object, "source_folder", compose->source_folder);
    return object;
}

WsCompose *
ws_compose_from_json(json_object *object, GError **error)
{
    g_auto(WsJsonReader) reader = ws_json_reader(object);
    ws_json_require(&reader, "files");
    ws_json_require(&reader, "service");
    g_autoptr(WsCompose) compose = g_new0(WsCompose, 1);
    compose->files = ws_json_read_strv(&reader, "files");
    compose->service = ws_json_read_string(&reader, "service");
    compose->run_services = ws_json_read_strv(&reader, "run_services");
    compose->model = ws_json_read_string(&reader, "model");
    compose->source_folder = ws_json_read_string(&reader, "source_folder");
    return ws_json_reader_finish(&reader, error) ? g_steal_pointer(&compose) : NULL;
}
