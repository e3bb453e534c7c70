#include "devcontainer/compose.h"

#include "common/error.h"
#include "devcontainer/names.h"

static const char *const condition_names[WS_CONDITION_COUNT] = {
    [WS_CONDITION_STARTED] = "started",
    [WS_CONDITION_HEALTHY] = "healthy",
    [WS_CONDITION_COMPLETED] = "completed",
};

void
ws_service_free(WsService *service)
{
    g_free(service->name);
    g_free(service->container);
    g_free(service->address);
    g_free(service->tag);
    g_free(service->image);
    g_clear_pointer(&service->build, ws_build_free);
    g_free(service);
}

gboolean
ws_is_container_name(const char *name)
{
    return g_regex_match_simple("^[a-zA-Z0-9][a-zA-Z0-9_.-]{0,254}\\z", name, G_REGEX_RAW, 0);
}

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
    g_strfreev(compose->health_test);
    g_free(compose);
}

static guint
count_services(const WsCompose *compose)
{
    return compose != NULL && compose->services != NULL ? compose->services->len : 0;
}

gboolean
ws_compose_has_services(const WsCompose *compose)
{
    return count_services(compose) > 0;
}

GStrv
ws_compose_list_services(const WsCompose *compose)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    if (compose != NULL)
        g_strv_builder_add(names, compose->service);
    for (guint i = 0; i < count_services(compose); i++)
        g_strv_builder_add(names, ((const WsService *)compose->services->pdata[i])->name);
    return g_strv_builder_end(names);
}

gboolean
ws_compose_find_service(const WsCompose *compose, const char *name, const WsService **out_service,
                        GError **error)
{
    *out_service = NULL;
    for (guint i = 0; i < count_services(compose); i++) {
        if (g_str_equal(((const WsService *)compose->services->pdata[i])->name, name))
            *out_service = compose->services->pdata[i];
    }
    if (*out_service != NULL || (compose != NULL && g_str_equal(name, compose->service)))
        return TRUE;
    g_auto(GStrv) names = ws_compose_list_services(compose);
    g_autofree char *list = g_strjoinv(", ", names);
    return ws_fail(error, WS_ERROR_NOT_FOUND, "there is no service %.200s; %s%s", name,
                   compose != NULL ? "these run: " : "the workspace has no Compose project", list);
}

static json_object *
write_service(const WsService *service)
{
    json_object *object = json_object_new_object();
    ws_json_set_string(object, "name", service->name);
    ws_json_set_string(object, "container", service->container);
    ws_json_set_string(object, "address", service->address);
    ws_json_set_string(object, "tag", service->tag);
    ws_json_set_string(object, "image", service->image);
    if (service->build != NULL)
        json_object_object_add(object, "build", ws_build_to_json(service->build));
    ws_json_set_string(object, "awaited", condition_names[service->awaited]);
    ws_json_set_string(object, "awaited_later", condition_names[service->awaited_later]);
    ws_json_set_bool(object, "is_required", service->is_required);
    ws_json_set_bool(object, "is_follower", service->is_follower);
    return object;
}

json_object *
ws_compose_to_json(const WsCompose *compose)
{
    json_object *object = json_object_new_object();
    ws_json_set_strv(object, "files", (const char *const *)compose->files);
    ws_json_set_string(object, "service", compose->service);
    if (compose->run_services != NULL)
        ws_json_set_strv(object, "run_services", (const char *const *)compose->run_services);
    if (compose->model == NULL)
        return object;

    ws_json_set_string(object, "model", compose->model);
    ws_json_set_string(object, "source_folder", compose->source_folder);
    ws_json_set_string(object, "project", compose->project);
    json_object *services = json_object_new_array();
    for (guint i = 0; i < count_services(compose); i++)
        json_object_array_add(services, write_service(compose->services->pdata[i]));
    json_object_object_add(object, "services", services);
    if (compose->health_test != NULL)
        ws_json_set_strv(object, "health_test", (const char *const *)compose->health_test);
    ws_json_set_int(object, "health_patience_ms", (gint64)compose->health_patience_ms);
    return object;
}

static char *
require_string(WsJsonReader *reader, const char *key)
{
    ws_json_require(reader, key);
    return ws_json_read_string(reader, key);
}

static WsCondition
read_condition(WsJsonReader *reader, const char *key)
{
    g_autofree char *name = ws_json_read_string(reader, key);
    WsCondition condition = WS_CONDITION_COUNT - 1;
    while (condition > WS_CONDITION_NONE && g_strcmp0(name, condition_names[condition]) != 0)
        condition--;
    return condition;
}

static gboolean
read_service(WsService *service, json_object *object, GError **error)
{
    g_auto(WsJsonReader) reader = ws_json_reader(object);
    service->name = require_string(&reader, "name");
    service->container = require_string(&reader, "container");
    service->address = ws_json_read_string(&reader, "address");
    service->tag = require_string(&reader, "tag");
    service->image = ws_json_read_string(&reader, "image");
    json_object *build = ws_json_read_member(&reader, "build", json_type_object);
    service->awaited = read_condition(&reader, "awaited");
    service->awaited_later = read_condition(&reader, "awaited_later");
    service->is_required = ws_json_read_bool(&reader, "is_required", FALSE);
    service->is_follower = ws_json_read_bool(&reader, "is_follower", FALSE);
    if (!ws_json_reader_finish(&reader, error) ||
        (build != NULL && (service->build = ws_build_from_json(build, error)) == NULL))
        return FALSE;

    /* A plan may have been imported. */
    return (ws_is_service_name(service->name) && ws_is_container_name(service->container) &&
            ws_is_registry_image(service->tag) && (service->image == NULL) != (build == NULL) &&
            (service->image == NULL || ws_is_registry_image(service->image))) ||
           ws_fail(error, WS_ERROR_CORRUPT, "a name of a service is not allowed");
}

static gboolean
read_services(WsCompose *compose, json_object *services, GError **error)
{
    if (services == NULL || json_object_array_length(services) > WS_MAX_SERVICES ||
        compose->source_folder == NULL || compose->project == NULL ||
        (compose->health_test != NULL && *compose->health_test == NULL))
        return ws_fail(error, WS_ERROR_CORRUPT, "the Compose project is not whole");
    compose->services = g_ptr_array_new_with_free_func((GDestroyNotify)ws_service_free);
    for (gsize i = 0; i < json_object_array_length(services); i++) {
        g_ptr_array_add(compose->services, g_new0(WsService, 1));
        if (!read_service(compose->services->pdata[i], json_object_array_get_idx(services, i),
                          error))
            return FALSE;
    }
    return TRUE;
}

WsCompose *
ws_compose_from_json(json_object *object, GError **error)
{
    g_auto(WsJsonReader) reader = ws_json_reader(object);
    g_autoptr(WsCompose) compose = g_new0(WsCompose, 1);
    ws_json_require(&reader, "files");
    compose->files = ws_json_read_strv(&reader, "files");
    compose->service = require_string(&reader, "service");
    compose->run_services = ws_json_read_strv(&reader, "run_services");
    compose->model = ws_json_read_string(&reader, "model");
    compose->source_folder = ws_json_read_string(&reader, "source_folder");
    compose->project = ws_json_read_string(&reader, "project");
    json_object *services = ws_json_read_member(&reader, "services", json_type_array);
    compose->health_test = ws_json_read_strv(&reader, "health_test");
    compose->health_patience_ms = ws_json_read_int(&reader, "health_patience_ms", 0, G_MAXINT64, 0);
    return ws_json_reader_finish(&reader, error) &&
                   (compose->model == NULL || read_services(compose, services, error))
               ? g_steal_pointer(&compose)
               : NULL;
}
