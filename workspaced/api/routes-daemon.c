#include <sys/statvfs.h>
#include <unistd.h>

#include "common/places.h"
#include "workspaced/api/routes.h"
#include "workspaced/core/keys.h"
#include "workspaced/core/operations.h"
#include "workspaced/findings.h"

#define LOW_SPACE (G_GUINT64_CONSTANT(2) << 30)

static json_object *
describe_pool(WsRuntime *runtime)
{
    WsPoolState pool = runtime->count_pool(runtime);
    json_object *object = json_object_new_object();
    ws_json_set_int(object, "size", pool.size);
    ws_json_set_int(object, "ready", pool.ready);
    return object;
}

json_object *
ws_route_daemon(WsRequest *request, GError **error)
{
    g_autofree char *home = ws_home_path(NULL);
    json_object *object = json_object_new_object();
    ws_json_set_int(object, "pid", getpid());
    ws_json_set_string(object, "version", WS_VERSION);
    ws_json_set_string(object, "home", home);
    json_object_object_add(object, "pool", describe_pool(request->api->core->runtime));
    return object;
}

json_object *
ws_route_daemon_stop(WsRequest *request, GError **error)
{
    WsApi *api = request->api;
    g_atomic_int_set(&api->is_stopping, TRUE);
    if (!ws_stop_all(&request->task, error)) {
        g_atomic_int_set(&api->is_stopping, FALSE);
        return NULL;
    }
    ws_reply_quit_after(request->reply, api->loop);
    return ws_route_daemon(request, error);
}

static void
check_space(GPtrArray *findings)
{
    g_autofree char *home = ws_home_path(NULL);
    struct statvfs status = {0};
    statvfs(home, &status);
    guint64 available = (guint64)status.f_bavail * status.f_frsize;
    gboolean is_low = available < LOW_SPACE;
    g_autofree char *size = g_format_size_full(available, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *text =
        g_strdup_printf("%s free in %s%s", size, home,
                        is_low ? "; make room, or set WORKSPACED_HOME to a larger disk" : "");
    ws_findings_add(findings, "disk space", is_low ? WS_VERDICT_WARNING : WS_VERDICT_OK, text);
}

static GPtrArray *
diagnose(WsApi *api, GCancellable *cancellable)
{
    static const char *const programs[] = {"skopeo", "mke2fs", "ssh", "ssh-keygen"};
    static const WsInstalled parts[] = {WS_INSTALLED_READER, WS_INSTALLED_GATEWAY};
    GPtrArray *findings = ws_findings_new();
    api->core->runtime->diagnose(api->core->runtime, findings, cancellable);
    for (gsize i = 0; i < G_N_ELEMENTS(programs); i++)
        ws_findings_add_program(findings, programs[i]);
    for (gsize i = 0; i < G_N_ELEMENTS(parts); i++) {
        g_autofree char *path = ws_installed_path(parts[i]);
        ws_findings_add_program(findings, path);
    }
    if (api->ssh->failure != NULL)
        ws_findings_add(findings, "ssh gateway", WS_VERDICT_MISSING, api->ssh->failure->message);
    check_space(findings);
    return findings;
}

json_object *
ws_route_doctor(WsRequest *request, GError **error)
{
    static const char *const verdicts[] = {
        [WS_VERDICT_OK] = "ok", [WS_VERDICT_WARNING] = "warning", [WS_VERDICT_MISSING] = "missing"};
    g_autoptr(GPtrArray) findings = diagnose(request->api, request->task.cancellable);
    json_object *array = json_object_new_array();
    for (guint i = 0; i < findings->len; i++) {
        const WsFinding *finding = findings->pdata[i];
        json_object *object = json_object_new_object();
        ws_json_set_string(object, "name", finding->name);
        ws_json_set_string(object, "status", verdicts[finding->verdict]);
        ws_json_set_string(object, "detail", finding->detail);
        ws_json_set_string(object, "fix", finding->fix);
        json_object_array_add(array, object);
    }
    return array;
}

json_object *
ws_route_ssh(WsRequest *request, GError **error)
{
    const WsSshListener *ssh = request->api->ssh;
    if (ssh->failure != NULL)
        return ws_fail_null(error, WS_ERROR_UNAVAILABLE, "there is no SSH gateway: %s",
                            ssh->failure->message);
    json_object *object = json_object_new_object();
    ws_json_set_string(object, "host", ssh->host);
    ws_json_set_int(object, "port", ssh->port);
    ws_json_set_string(object, "host_key", ssh->host_key);
    return object;
}

static json_object *
handle_key(WsRequest *request, gboolean (*act)(WsCatalog *, const char *, GError **),
           GError **error)
{
    ws_json_require(&request->body, "key");
    g_autofree char *key = ws_json_read_string(&request->body, "key");
    return ws_request_check_body(request, error) && act(request->api->core->catalog, key, error)
               ? json_object_new_object()
               : NULL;
}

json_object *
ws_route_ssh_authorize(WsRequest *request, GError **error)
{
    return handle_key(request, ws_key_check, error);
}

json_object *
ws_route_key_add(WsRequest *request, GError **error)
{
    return handle_key(request, ws_key_add, error);
}
