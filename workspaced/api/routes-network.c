#include "workspaced/api/paging.h"
#include "workspaced/api/routes.h"
#include "workspaced/core/egress-log.h"
#include "workspaced/core/network.h"
#include "workspaced/core/secrets.h"
#include "workspaced/egress/dial.h"

/* It borrows from a policy. */
typedef struct {
    const char *rule;
    const char *secret;       /* whose grant brings the rule, or NULL */
    const GPtrArray *members; /* WsRules, among them those that it stands for */
} Allowance;

static void
add_allowance(GPtrArray *all, const char *rule, const char *secret, const GPtrArray *members)
{
    g_ptr_array_add(all, g_memdup2(&(Allowance){rule, secret, members}, sizeof(Allowance)));
}

static char *
key_of_allowance(gconstpointer item)
{
    const Allowance *allowance = item;
    return g_strdup_printf("%s %s", allowance->secret != NULL ? allowance->secret : "",
                           allowance->rule);
}

static json_object *
describe_allowance(const WsRequest *request, gconstpointer item)
{
    const Allowance *allowance = item;
    json_object *object = json_object_new_object();
    json_object *allows = json_object_new_array();
    for (guint i = 0; i < allowance->members->len; i++) {
        const WsRule *member = allowance->members->pdata[i];
        if (g_str_equal(member->origin, allowance->rule))
            json_object_array_add(allows, ws_json_new_string(member->text));
    }
    ws_json_set_string(object, "rule", allowance->rule);
    json_object_object_add(object, "allows", allows);
    ws_json_set_string(object, "secret", allowance->secret);
    return object;
}

json_object *
ws_route_egress_list(WsRequest *request, GError **error)
{
    WsCatalog *catalog = request->api->core->catalog;
    g_autoptr(WsRecord) record = ws_record_find(catalog, request->name, error);
    g_autoptr(GPtrArray) texts =
        record == NULL ? NULL : ws_network_load_rules(catalog, record->id, error);
    g_autoptr(WsPolicy) policy =
        texts == NULL ? NULL : ws_network_policy(request->api->core, record, error);
    if (policy == NULL)
        return NULL;
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < texts->len; i++)
        add_allowance(all, texts->pdata[i], NULL, policy->rules);
    for (guint i = 0; i < policy->grants->len; i++) {
        const WsGrant *grant = policy->grants->pdata[i];
        for (guint j = 0; j < grant->hosts->len; j++)
            add_allowance(all, ((const WsRule *)grant->hosts->pdata[j])->text, grant->name,
                          grant->hosts);
    }
    return ws_page_describe(request, all, key_of_allowance, describe_allowance, error);
}

static json_object *
change_rules(WsRequest *request,
             gboolean (*change)(const WsTask *, const char *, const char *const *, GError **),
             GError **error)
{
    ws_json_require(&request->body, "rules");
    g_auto(GStrv) rules = ws_json_read_strv(&request->body, "rules");
    return ws_request_check_body(request, error) &&
                   (change == ws_network_revoke ||
                    ws_rights_check_rules(request->caller, (const char *const *)rules, error)) &&
                   change(&request->task, request->name, (const char *const *)rules, error)
               ? ws_route_egress_list(request, error)
               : NULL;
}

json_object *
ws_route_egress_allow(WsRequest *request, GError **error)
{
    return change_rules(request, ws_network_allow, error);
}

json_object *
ws_route_egress_revoke(WsRequest *request, GError **error)
{
    return change_rules(request, ws_network_revoke, error);
}

static json_object *
describe_ruling(const WsTarget *target, const WsRuling *ruling)
{
    json_object *object = json_object_new_object();
    g_autofree char *where = ws_target_format(target);
    g_autofree char *message = ruling->rule != NULL
                                   ? g_strdup_printf("allowed: %s; by %s", where, ruling->rule)
                                   : ws_ruling_explain(ruling, target);
    ws_json_set_string(object, "host", target->host);
    ws_json_set_int(object, "port", target->port);
    ws_json_set_bool(object, "allowed", ruling->rule != NULL);
    ws_json_set_string(object, "rule", ruling->rule);
    ws_json_set_string(object, "reason", ruling->reason);
    ws_json_set_string(object, "message", message);
    return object;
}

json_object *
ws_route_egress_check(WsRequest *request, GError **error)
{
    g_autofree char *text = ws_request_parameter(request, "target");
    g_autoptr(WsTarget) target = ws_target_parse(text != NULL ? text : "", error);
    g_autoptr(GArray) own = target == NULL ? NULL : ws_own_addresses(error);
    WsCore *core = request->api->core;
    g_autoptr(WsRecord) record =
        own == NULL ? NULL : ws_record_find(core->catalog, request->name, error);
    g_autoptr(WsPolicy) policy = record == NULL ? NULL : ws_network_policy(core, record, error);
    if (policy == NULL)
        return NULL;
    g_auto(WsRuling) ruling = ws_policy_judge(policy, target, own);
    return describe_ruling(target, &ruling);
}

static json_object *
describe_decision(const WsDecision *decision)
{
    json_object *object = describe_ruling(decision->target, &decision->ruling);
    g_auto(GStrv) secrets = g_strsplit(decision->secrets != NULL ? decision->secrets : "", " ", -1);
    ws_json_set_time(object, "time", decision->time_us / G_USEC_PER_SEC);
    ws_json_set_string(object, "address", decision->address);
    ws_json_set_string(object, "error", decision->failure);
    ws_json_set_strv(object, "secrets", (const char *const *)secrets);
    ws_json_set_int(object, "sent", (gint64)decision->sent);
    ws_json_set_int(object, "received", (gint64)decision->received);
    json_object_object_add(object, "duration_ms",
                           decision->duration_ms >= 0 ? json_object_new_int64(decision->duration_ms)
                                                      : NULL);
    return object;
}

static char *
key_of_decision(gconstpointer item)
{
    const WsDecision *decision = item;
    return g_strdup_printf(WS_KEY_NUMBER " " WS_KEY_NUMBER, decision->time_us, decision->id);
}

json_object *
ws_route_egress_log(WsRequest *request, GError **error)
{
    WsCore *core = request->api->core;
    g_autofree char *last = ws_request_parameter(request, "last");
    guint64 count = G_MAXINT;
    if (last != NULL && !g_ascii_string_to_unsigned(last, 10, 1, G_MAXINT, &count, NULL))
        return ws_fail_null(error, WS_ERROR_INVALID, "\"last\" must be a whole number above 0");
    g_autoptr(WsRecord) record = ws_record_find(core->catalog, request->name, error);
    g_autoptr(GPtrArray) decisions =
        record == NULL ? NULL : ws_egress_log_read(core->egress_log, record->id, count, error);
    if (decisions == NULL || !ws_page_cut(request, decisions, key_of_decision, error))
        return NULL;
    json_object *array = json_object_new_array();
    for (guint i = 0; i < decisions->len; i++)
        json_object_array_add(array, describe_decision(decisions->pdata[i]));
    return array;
}

static char *
key_of_secret(gconstpointer item)
{
    return g_strdup(((const WsSecret *)item)->name);
}

static json_object *
list_secrets(WsRequest *request, const char *owner, GError **error)
{
    g_autoptr(GPtrArray) secrets = ws_secrets_list(request->api->core->catalog, owner, error);
    if (secrets == NULL || !ws_page_cut(request, secrets, key_of_secret, error))
        return NULL;
    json_object *array = json_object_new_array();
    for (guint i = 0; i < secrets->len; i++) {
        const WsSecret *secret = secrets->pdata[i];
        json_object *object = json_object_new_object();
        ws_json_set_string(object, "name", secret->name);
        ws_json_set_strv(object, "hosts", (const char *const *)secret->hosts);
        ws_json_set_strv(object, "workspaces", (const char *const *)secret->workspaces);
        json_object_array_add(array, object);
    }
    return array;
}

json_object *
ws_route_secret_list(WsRequest *request, GError **error)
{
    return list_secrets(request, request->caller->user, error);
}

json_object *
ws_route_secret_add(WsRequest *request, GError **error)
{
    ws_json_require(&request->body, "value");
    g_autofree char *value = ws_json_read_string(&request->body, "value");
    g_auto(GStrv) hosts = ws_json_read_strv(&request->body, "hosts");
    return ws_request_check_body(request, error) &&
                   ws_rights_check_rules(request->caller, (const char *const *)hosts, error) &&
                   ws_secrets_add(&request->task, request->caller->user, request->name, value,
                                  (const char *const *)hosts, error)
               ? ws_route_secret_list(request, error)
               : NULL;
}

json_object *
ws_route_secret_remove(WsRequest *request, GError **error)
{
    return ws_secrets_remove(&request->task, request->caller->user, request->name, error)
               ? ws_route_secret_list(request, error)
               : NULL;
}

static json_object *
change_grant(WsRequest *request,
             gboolean (*change)(const WsTask *, const char *, const char *, GError **),
             GError **error)
{
    ws_json_require(&request->body, "secret");
    g_autofree char *secret = ws_json_read_string(&request->body, "secret");
    g_autofree char *owner = ws_name_owner(request->name);
    return ws_request_check_body(request, error) &&
                   change(&request->task, request->name, secret, error)
               ? list_secrets(request, owner, error)
               : NULL;
}

json_object *
ws_route_secret_grant(WsRequest *request, GError **error)
{
    return change_grant(request, ws_secrets_grant, error);
}

json_object *
ws_route_secret_revoke(WsRequest *request, GError **error)
{
    return change_grant(request, ws_secrets_revoke, error);
}
