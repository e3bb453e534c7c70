#include "workspaced/api/describe.h"
#include "workspaced/api/idempotency.h"
#include "workspaced/api/image-grants.h"
#include "workspaced/api/routes.h"
#include "workspaced/history/fork.h"
#include "workspaced/history/rebuild.h"
#include "workspaced/history/restore.h"
#include "workspaced/history/revert.h"
#include "workspaced/history/rollback.h"

static char *
read_checkpoint(WsRequest *request)
{
    ws_json_require(&request->body, "checkpoint");
    return ws_json_read_string(&request->body, "checkpoint");
}

static void
describe_damage(const WsRequest *request, json_object *object, const WsRollback *rollback)
{
    json_object *numbers = json_object_new_array();
    for (guint i = 0; i < rollback->poisoned->len; i++) {
        const WsCheckpoint *checkpoint = rollback->poisoned->pdata[i];
        json_object_array_add(numbers, json_object_new_int64(checkpoint->number));
    }
    json_object_object_add(object, "poisoned", numbers);
    ws_request_set_references(request, object, "forks", rollback->forks);
    ws_json_set_strv(object, "hosts", (const char *const *)rollback->contacts.hosts);
    ws_json_set_strv(object, "blocked", (const char *const *)rollback->contacts.blocked);
    ws_json_set_strv(object, "secrets", (const char *const *)rollback->contacts.secrets);
}

json_object *
ws_route_rollback(WsRequest *request, GError **error)
{
    WsJsonReader *body = &request->body;
    g_autofree char *checkpoint = read_checkpoint(request);
    g_auto(GStrv) kept = ws_json_read_strv(body, "keep");
    WsRollbackRequest wanted = {
        checkpoint, (const char *const *)kept, ws_json_read_bool(body, "no_cache", FALSE),
        ws_json_read_bool(body, "poisoned", FALSE), ws_json_read_bool(body, "force", FALSE)};
    g_autoptr(WsView) view = ws_request_open_view(request, error);
    g_auto(WsRollback) rollback = {0};
    if (view == NULL || !ws_history_rollback(view, &wanted, &rollback, error))
        return NULL;
    json_object *object = json_object_new_object();
    ws_json_set_int(object, "id", rollback.target);
    ws_json_set_int(object, "left_behind", rollback.left_behind);
    ws_json_set_int(object, "latest", rollback.head);
    json_object_object_add(object, "findings", ws_describe_findings(rollback.findings));
    if (wanted.is_poisoned)
        describe_damage(request, object, &rollback);
    return object;
}

json_object *
ws_route_revert(WsRequest *request, GError **error)
{
    g_autofree char *checkpoint = read_checkpoint(request);
    g_auto(GStrv) kept = ws_json_read_strv(&request->body, "keep");
    WsRevertRequest wanted = {checkpoint, (const char *const *)kept,
                              ws_json_read_bool(&request->body, "dry_run", FALSE)};
    g_autoptr(WsView) view = ws_request_open_view(request, error);
    g_auto(WsRevert) revert = {0};
    if (view == NULL || !ws_history_revert(view, &wanted, &revert, error))
        return NULL;
    json_object *object = json_object_new_object();
    ws_json_set_int(object, "reverted", revert.reverted);
    ws_json_set_number(object, "id", revert.head);
    json_object_object_add(
        object, "changes",
        ws_describe_changes(revert.changes, revert.conflicts->len > 0 ? 0 : G_MAXUINT));
    ws_json_set_strv(object, "conflicts", (const char *const *)revert.conflicts->pdata);
    return object;
}

json_object *
ws_route_restore(WsRequest *request, GError **error)
{
    g_autofree char *checkpoint = read_checkpoint(request);
    g_auto(GStrv) paths = ws_json_read_strv(&request->body, "paths");
    WsRestoreRequest wanted = {checkpoint, (const char *const *)paths,
                               ws_json_read_bool(&request->body, "force", FALSE)};
    g_autoptr(WsView) view = ws_request_open_view(request, error);
    g_auto(WsRestore) restore = {0};
    if (view == NULL || !ws_history_restore(view, &wanted, &restore, error))
        return NULL;
    json_object *object = json_object_new_object();
    ws_json_set_int(object, "from", restore.source);
    ws_json_set_number(object, "id", restore.head);
    json_object_object_add(object, "changes", ws_describe_changes(restore.changes, G_MAXUINT));
    json_object_object_add(object, "findings", ws_describe_findings(restore.findings));
    return object;
}

static json_object *
make_fork(WsRequest *request, GError **error)
{
    WsJsonReader *body = &request->body;
    g_autofree char *checkpoint = ws_json_read_string(body, "checkpoint");
    g_autofree char *name = ws_json_read_string(body, "name");
    g_autoptr(WsOrder) changes = ws_order_read_settings(body);
    WsForkRequest wanted = {checkpoint,
                            name,
                            changes,
                            ws_json_read_bool(body, "force", FALSE),
                            ws_json_read_bool(body, "with_ram", FALSE),
                            .id = request->new_id};
    g_autoptr(WsView) view = ws_request_open_view(request, error);
    char *fork = view != NULL && ws_rights_check_rules(request->caller,
                                                       (const char *const *)changes->egress, error)
                     ? ws_history_fork(view, &wanted, error)
                     : NULL;
    if (fork == NULL)
        return NULL;
    g_free(request->name);
    request->name = fork;
    return ws_route_status(request, error);
}

static json_object *
finish_fork(WsRequest *request, GError **error)
{
    return ws_start(&request->task, request->name, error) ? ws_route_status(request, error) : NULL;
}

json_object *
ws_route_fork(WsRequest *request, GError **error)
{
    return ws_make_workspace_once(request, make_fork, finish_fork, error);
}

json_object *
ws_route_rebuild(WsRequest *request, GError **error)
{
    WsJsonReader *body = &request->body;
    g_autofree char *config = ws_json_read_string(body, "config");
    g_autofree char *image = ws_json_read_string(body, "image");
    g_autofree char *approved = ws_json_read_string(body, "review");
    g_auto(WsImageOffer) offer = ws_image_offer_read(request);
    WsRebuildRequest wanted = {{config, image},
                               approved,
                               ws_json_read_bool(body, "dry_run", FALSE),
                               ws_json_read_bool(body, "pull", FALSE),
                               ws_json_read_bool(body, "no_cache", FALSE),
                               &offer.grants};
    g_autoptr(WsView) view = ws_request_open_view(request, error);
    g_auto(WsRebuild) rebuild = {0};
    if (view == NULL || !ws_image_offer_take(&offer, request, image, error) ||
        !ws_history_rebuild(view, &wanted, &rebuild, error))
        return NULL;
    json_object *object = json_object_new_object();
    ws_json_set_number(object, "id", rebuild.head);
    ws_json_set_number(object, "left_behind", rebuild.left_behind);
    ws_json_set_bool(object, "changed", *rebuild.review->patch != '\0');
    ws_json_set_string(object, "patch", rebuild.review->patch);
    ws_json_set_string(object, "review", rebuild.review->digest);
    ws_json_set_strv(object, "warnings", (const char *const *)rebuild.review->warnings);
    return object;
}
