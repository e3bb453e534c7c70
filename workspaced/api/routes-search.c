#include "common/session-wire.h"
#include "workspaced/api/describe.h"
#include "workspaced/api/paging.h"
#include "workspaced/api/routes.h"
#include "workspaced/history/audit/audit.h"
#include "workspaced/history/bisect.h"

static char *
key_of_finding(gconstpointer item)
{
    const WsAuditFinding *finding = item;
    return g_strdup_printf("%d " WS_KEY_NUMBER " %s %s\1%s %d", finding->is_packaged,
                           finding->checkpoint->number, finding->is_packaged ? finding->rule : "",
                           finding->path, finding->rule, finding->kind);
}

json_object *
ws_route_audit(WsRequest *request, GError **error)
{
    g_autofree char *from = ws_request_parameter(request, "from");
    g_autofree char *to = ws_request_parameter(request, "to");
    WsAuditRequest wanted = {from, to, ws_request_flag(request, "all")};
    g_autoptr(WsView) view = ws_request_open_view(request, error);
    g_autoptr(GPtrArray) findings = view == NULL ? NULL : ws_history_audit(view, &wanted, error);
    return findings != NULL && ws_page_cut(request, findings, key_of_finding, error)
               ? ws_describe_findings(findings)
               : NULL;
}

static json_object *
describe_bisection(const WsBisection *bisection)
{
    json_object *object = json_object_new_object();
    ws_json_set_int(object, "first_bad", bisection->first_bad->number);
    ws_describe_label(object, bisection->first_bad);
    ws_json_set_int(object, "last_good", bisection->last_good);
    json_object *untested = json_object_new_array();
    for (guint i = 0; i < bisection->untested->len; i++)
        json_object_array_add(untested,
                              json_object_new_int64(g_array_index(bisection->untested, gint64, i)));
    json_object_object_add(object, "untested", untested);
    json_object *tries = json_object_new_array();
    for (guint i = 0; i < bisection->tries->len; i++) {
        const WsBisectTry *try = &g_array_index(bisection->tries, WsBisectTry, i);
        json_object *item = json_object_new_object();
        ws_json_set_int(item, "checkpoint", try->checkpoint);
        ws_json_set_int(item, "status", try->status);
        json_object_array_add(tries, item);
    }
    json_object_object_add(object, "tries", tries);
    return object;
}

json_object *
ws_route_bisect(WsRequest *request, GError **error)
{
    WsJsonReader *body = &request->body;
    g_autofree char *good = ws_json_read_string(body, "good");
    g_autofree char *bad = ws_json_read_string(body, "bad");
    g_auto(WsSessionSpec) command = {0};
    ws_session_command_read(body, &command);
    g_autoptr(WsView) view = ws_request_open_view(request, error);
    if (view == NULL || !ws_environment_check(command.env, error))
        return NULL;
    if (command.argv == NULL || *command.argv == NULL)
        return ws_fail_null(error, WS_ERROR_INVALID, "\"argv\" must name a command");
    g_auto(WsBisection) bisection = {0};
    return ws_history_bisect(view, &(WsBisectRequest){good, bad, &command}, &bisection, error)
               ? describe_bisection(&bisection)
               : NULL;
}
