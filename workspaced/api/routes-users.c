#include "workspaced/access/dismissal.h"
#include "workspaced/access/shares.h"
#include "workspaced/api/paging.h"
#include "workspaced/api/routes.h"
#include "workspaced/core/quotas.h"

static json_object *
describe(WsCore *core, const WsUser *user, GError **error)
{
    gint64 used[WS_QUOTA_COUNT];
    if (!ws_quotas_measure(core, user->name, used, error))
        return NULL;
    json_object *object = json_object_new_object();
    ws_json_set_string(object, "name", user->name);
    ws_json_set_bool(object, "admin", user->is_admin);
    ws_json_set_bool(object, "disabled", user->is_disabled);
    ws_json_set_time(object, "created", user->created);
    for (WsQuota quota = 0; quota < WS_QUOTA_COUNT; quota++) {
        gint64 limit = user->quotas[quota];
        json_object *gauge = json_object_new_object();
        ws_json_set_int(gauge, "used", used[quota]);
        json_object_object_add(gauge, "limit",
                               limit != WS_NO_QUOTA ? json_object_new_int64(limit) : NULL);
        json_object_object_add(object, ws_quota_name(quota), gauge);
    }
    return object;
}

static json_object *
describe_named(const WsRequest *request, const char *name, GError **error)
{
    WsCore *core = request->api->core;
    g_autoptr(WsUser) user = ws_user_find(core->catalog, name, error);
    return user != NULL ? describe(core, user, error) : NULL;
}

json_object *
ws_route_me(WsRequest *request, GError **error)
{
    const WsCaller *caller = request->caller;
    json_object *object = describe_named(request, caller->user, error);
    if (object != NULL)
        ws_request_set_reference(request, object, "workspace", caller->only);
    return object;
}

static char *
key_of_user(gconstpointer item)
{
    return g_strdup(((const WsUser *)item)->name);
}

json_object *
ws_route_user_list(WsRequest *request, GError **error)
{
    WsCore *core = request->api->core;
    g_autoptr(GPtrArray) users = ws_user_list(core->catalog, error);
    if (users == NULL)
        return NULL;
    for (guint i = users->len; i-- > 0;) {
        if (!request->caller->is_admin &&
            !g_str_equal(((const WsUser *)users->pdata[i])->name, request->caller->user))
            g_ptr_array_remove_index(users, i);
    }
    if (!ws_page_cut(request, users, key_of_user, error))
        return NULL;
    g_autoptr(json_object) array = json_object_new_array();
    for (guint i = 0; i < users->len; i++) {
        json_object *object = describe(core, users->pdata[i], error);
        if (object == NULL)
            return NULL;
        json_object_array_add(array, object);
    }
    return g_steal_pointer(&array);
}

static gboolean
read_changes(WsRequest *request, WsUser *user, GError **error)
{
    user->is_admin = ws_json_read_bool(&request->body, "admin", user->is_admin);
    for (WsQuota quota = 0; quota < WS_QUOTA_COUNT; quota++)
        user->quotas[quota] = ws_json_read_int(&request->body, ws_quota_name(quota), WS_NO_QUOTA,
                                               G_MAXINT64 / 2, user->quotas[quota]);
    return ws_request_check_body(request, error);
}

json_object *
ws_route_user_add(WsRequest *request, GError **error)
{
    ws_json_require(&request->body, "name");
    g_autofree char *name = ws_json_read_string(&request->body, "name");
    g_autoptr(WsUser) user = ws_user_new(name);
    WsCore *core = request->api->core;
    return read_changes(request, user, error) && ws_user_add(core->catalog, user, error)
               ? describe(core, user, error)
               : NULL;
}

static json_object *
change_user(WsRequest *request, gboolean (*change)(WsRequest *, WsUser *, GError **),
            GError **error)
{
    WsCatalog *catalog = request->api->core->catalog;
    g_autoptr(WsCatalogChange) transaction = ws_catalog_begin(catalog, error);
    g_autoptr(WsUser) user =
        transaction == NULL ? NULL : ws_user_find(catalog, request->name, error);
    if (user == NULL || !change(request, user, error) || !ws_user_update(catalog, user, error) ||
        !ws_catalog_commit(transaction, error))
        return NULL;
    g_clear_pointer(&transaction, ws_catalog_change_free);
    ws_guard_review(request->api->guard);
    return describe(request->api->core, user, error);
}

json_object *
ws_route_user_update(WsRequest *request, GError **error)
{
    return change_user(request, read_changes, error);
}

static gboolean
enable(WsRequest *request, WsUser *user, GError **error)
{
    user->is_disabled = FALSE;
    return ws_request_check_body(request, error);
}

json_object *
ws_route_user_enable(WsRequest *request, GError **error)
{
    return change_user(request, enable, error);
}

static gboolean
dismiss(WsRequest *request, GError **error)
{
    WsCore *core = request->api->core;
    if (!ws_request_check_body(request, error) ||
        !ws_dismissal_begin(core->catalog, request->name, error))
        return FALSE;
    ws_guard_review(request->api->guard);
    return ws_dismissal_finish(core, request->name, error);
}

json_object *
ws_route_user_disable(WsRequest *request, GError **error)
{
    return dismiss(request, error) ? describe_named(request, request->name, error) : NULL;
}

json_object *
ws_route_user_remove(WsRequest *request, GError **error)
{
    if (!ws_dismissal_check_removal(request->api->core->catalog, request->name, error) ||
        !dismiss(request, error) || !ws_dismissal_remove(&request->task, request->name, error))
        return NULL;
    json_object *object = json_object_new_object();
    ws_json_set_string(object, "name", request->name);
    return object;
}

json_object *
ws_route_share(WsRequest *request, GError **error)
{
    return ws_request_check_body(request, error) &&
                   ws_shares_add(request->api->core, request->name, request->item, error)
               ? ws_route_status(request, error)
               : NULL;
}

json_object *
ws_route_unshare(WsRequest *request, GError **error)
{
    if (!ws_shares_remove(request->api->core, request->name, request->item, error))
        return NULL;
    ws_guard_review(request->api->guard);
    return ws_route_status(request, error);
}
