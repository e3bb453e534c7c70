#include <string.h>

#include "common/ssh-key.h"
#include "workspaced/access/keys.h"
#include "workspaced/access/tokens.h"
#include "workspaced/api/paging.h"
#include "workspaced/api/passes.h"
#include "workspaced/api/routes.h"
#include "workspaced/core/events.h"
#include "workspaced/core/users.h"
#include "workspaced/log.h"
#include "workspaced/metrics.h"

#define DEFAULT_TOKEN_LIFE "90d"
#define MAX_LOGIN_TEXT 200

/* *@out_user is NULL for all: what an admin gets who names nobody. */
static gboolean
choose_users(const WsRequest *request, char **out_user, GError **error)
{
    g_autofree char *named = ws_request_parameter(request, "user");
    if (named == NULL && request->caller->is_admin)
        return TRUE;
    *out_user = g_strdup(ws_rights_act_for(request->caller, named, error));
    return *out_user != NULL;
}

static json_object *
list(WsRequest *request, GPtrArray *(*load)(WsCatalog *, const char *, GError **), WsPageKey key_of,
     WsDescriber describe, GError **error)
{
    g_autofree char *user = NULL;
    g_autoptr(GPtrArray) items =
        choose_users(request, &user, error) ? load(request->api->core->catalog, user, error) : NULL;
    return ws_page_describe(request, items, key_of, describe, error);
}

static json_object *
withdraw(WsRequest *request, gboolean (*remove)(WsCatalog *, const char *, const char *, GError **),
         GError **error)
{
    g_autofree char *user = NULL;
    if (!choose_users(request, &user, error) ||
        !remove(request->api->core->catalog, user, request->name, error))
        return NULL;
    ws_guard_review(request->api->guard);
    return json_object_new_object();
}

static json_object *
describe_key(const WsRequest *request, gconstpointer item)
{
    const WsKey *key = item;
    json_object *object = json_object_new_object();
    ws_json_set_string(object, "fingerprint", key->fingerprint);
    ws_json_set_string(object, "user", key->user);
    ws_json_set_string(object, "key", key->key);
    ws_json_set_string(object, "comment", key->comment);
    ws_json_set_time(object, "created", key->created);
    return object;
}

static char *
key_of_key(gconstpointer item)
{
    const WsKey *key = item;
    return g_strdup_printf(WS_KEY_NUMBER " %s", key->created, key->fingerprint);
}

json_object *
ws_route_key_list(WsRequest *request, GError **error)
{
    return list(request, ws_key_list, key_of_key, describe_key, error);
}

static char *
read_required(WsRequest *request, const char *key)
{
    ws_json_require(&request->body, key);
    return ws_json_read_string(&request->body, key);
}

json_object *
ws_route_key_add(WsRequest *request, GError **error)
{
    g_autofree char *line = read_required(request, "key");
    g_autofree char *named = ws_json_read_string(&request->body, "user");
    const char *user = ws_request_check_body(request, error)
                           ? ws_rights_act_for(request->caller, named, error)
                           : NULL;
    g_autoptr(WsKey) key =
        user == NULL ? NULL : ws_key_add(request->api->core->catalog, user, line, error);
    return key != NULL ? describe_key(request, key) : NULL;
}

json_object *
ws_route_key_remove(WsRequest *request, GError **error)
{
    return withdraw(request, ws_key_remove, error);
}

static json_object *
describe_token(const WsRequest *request, gconstpointer item)
{
    const WsToken *token = item;
    json_object *object = json_object_new_object();
    ws_json_set_string(object, "id", token->id);
    ws_json_set_string(object, "user", token->user);
    ws_request_set_reference(request, object, "workspace", token->workspace);
    ws_json_set_string(object, "comment", token->comment);
    ws_json_set_time(object, "created", token->created);
    if (token->expires_ms != 0)
        ws_json_set_time(object, "expires", token->expires_ms / 1000);
    else
        ws_json_set_string(object, "expires", NULL);
    return object;
}

static char *
key_of_token(gconstpointer item)
{
    const WsToken *token = item;
    return g_strdup_printf(WS_KEY_NUMBER " %s", token->created, token->id);
}

json_object *
ws_route_token_list(WsRequest *request, GError **error)
{
    return list(request, ws_token_list, key_of_token, describe_token, error);
}

static gboolean
parse_expiry(const char *life, gint64 *out_ms, GError **error)
{
    guint64 life_ms = 0;
    if (!g_str_equal(life, "never") && (!ws_span_parse(life, &life_ms, NULL) || life_ms == 0))
        return ws_fail(error, WS_ERROR_INVALID,
                       "a token expires after a duration from 1s to 3650d, or never");
    *out_ms = life_ms != 0 ? g_get_real_time() / 1000 + (gint64)life_ms : 0;
    return TRUE;
}

/* @reference is read as @user would read it, and they must be able to use the workspace. */
static char *
find_workspace(WsCatalog *catalog, const char *name, const char *reference, GError **error)
{
    g_autoptr(WsUser) user = ws_user_find(catalog, name, error);
    if (user == NULL)
        return NULL;
    g_auto(WsCaller) bearer = ws_caller_of(user);
    g_autofree char *full_name =
        ws_rights_resolve(catalog, &bearer, WS_RIGHT_USE, reference, error);
    g_autoptr(WsRecord) record =
        full_name == NULL ? NULL : ws_record_find(catalog, full_name, error);
    return record != NULL ? g_steal_pointer(&full_name) : NULL;
}

json_object *
ws_route_token_create(WsRequest *request, GError **error)
{
    WsCatalog *catalog = request->api->core->catalog;
    g_autofree char *named = ws_json_read_string(&request->body, "user");
    g_autofree char *reference = ws_json_read_string(&request->body, "workspace");
    g_autofree char *life = ws_json_read_string(&request->body, "expires");
    g_autofree char *comment = ws_json_read_string(&request->body, "comment");
    WsToken token = {.comment = comment};
    g_autofree char *workspace = NULL;
    if (!ws_request_check_body(request, error) ||
        !parse_expiry(life != NULL ? life : DEFAULT_TOKEN_LIFE, &token.expires_ms, error) ||
        (token.user = (char *)ws_rights_act_for(request->caller, named, error)) == NULL ||
        (reference != NULL &&
         (workspace = find_workspace(catalog, token.user, reference, error)) == NULL))
        return NULL;
    token.workspace = workspace;
    g_autofree char *secret = ws_token_create(catalog, &token, error);
    json_object *object = secret != NULL ? describe_token(request, &token) : NULL;
    if (object != NULL)
        ws_json_set_string(object, "token", secret);
    g_free(token.id);
    return object;
}

json_object *
ws_route_token_revoke(WsRequest *request, GError **error)
{
    return withdraw(request, ws_token_revoke, error);
}

/* Only a gateway is told of a key that is not the caller's own. */
json_object *
ws_route_ssh_authorize(WsRequest *request, GError **error)
{
    g_autofree char *key = read_required(request, "key");
    g_auto(WsCaller) holder = {0};
    g_autofree char *plain =
        ws_request_check_body(request, error) ? ws_ssh_key_normalise(key, error) : NULL;
    if (plain == NULL)
        return NULL;
    if (!ws_key_identify(request->api->core->catalog, plain, &holder, NULL) ||
        (!request->caller->is_gateway && !g_str_equal(holder.user, request->caller->user))) {
        ws_metrics_count(WS_METRIC_SSH_LOGINS, WS_LABELS("refused"));
        return ws_fail_null(error, WS_ERROR_DENIED, "the key is not known");
    }
    return json_object_new_object();
}

typedef struct {
    WsRequest *request;
    const char *key;
    const char *reference;
    char *user;
    char *workspace;
    GError **error;
} Login;

static void
bind_pass(gpointer data)
{
    Login *login = data;
    const WsPermit *permit = ws_pass_bind(login->request->api->guard, login->request->bearer,
                                          login->key, login->reference, login->error);
    login->user = permit != NULL ? g_strdup(permit->caller.user) : NULL;
    login->workspace = permit != NULL ? g_strdup(permit->workspace) : NULL;
}

static void
note_login(WsCore *core, const Login *login, const char *peer)
{
    g_autoptr(WsWorkspace) workspace = ws_workspace_find(core, login->workspace, NULL, NULL);
    g_autofree char *fingerprint = ws_ssh_key_fingerprint(login->key);
    g_autofree char *subject = g_strconcat(fingerprint, " ", login->user, NULL);
    ws_log(WS_LOG_INFO,
           &(WsLogFields){.workspace = login->workspace, .user = login->user, .peer = peer},
           "SSH login with %s", fingerprint);
    if (workspace != NULL)
        ws_events_add(workspace, WS_EVENT_TYPE_SSH, subject, peer, 0);
}

json_object *
ws_route_ssh_login(WsRequest *request, GError **error)
{
    g_autofree char *line = read_required(request, "key");
    g_autofree char *reference = read_required(request, "workspace");
    g_autofree char *peer = read_required(request, "peer");
    if (!ws_request_check_body(request, error))
        return NULL;
    if (strlen(peer) > MAX_LOGIN_TEXT || strlen(reference) > MAX_LOGIN_TEXT)
        return ws_fail_null(error, WS_ERROR_INVALID, "\"peer\" or \"workspace\" is too long");
    g_autofree char *key = ws_ssh_key_normalise(line, error);
    if (key == NULL)
        return NULL;
    Login login = {request, key, reference, .error = error};
    ws_call_on_main(bind_pass, &login);
    ws_metrics_count(WS_METRIC_SSH_LOGINS,
                     WS_LABELS(login.workspace != NULL ? "accepted" : "refused"));
    if (login.workspace != NULL)
        note_login(request->api->core, &login, peer);
    json_object *object = login.user != NULL ? json_object_new_object() : NULL;
    if (object != NULL)
        ws_json_set_string(object, "user", login.user);
    g_free(login.user);
    g_free(login.workspace);
    return object;
}
