#include "workspaced/access/rights.h"

#include "common/error.h"
#include "workspaced/access/shares.h"
#include "workspaced/core/records.h"
#include "workspaced/egress/rule.h"

WsCaller
ws_caller_of(const WsUser *user)
{
    return (WsCaller){.user = g_strdup(user->name),
                      .is_admin = user->is_admin,
                      .max_disk = ws_user_limit(user, WS_QUOTA_DISK)};
}

void
ws_caller_clear(WsCaller *caller)
{
    g_clear_pointer(&caller->user, g_free);
    g_clear_pointer(&caller->only, g_free);
}

gboolean
ws_right_is_to_workspace(WsRight right)
{
    return right == WS_RIGHT_ENTER || right == WS_RIGHT_USE || right == WS_RIGHT_OWN;
}

gboolean
ws_rights_check(const WsCaller *caller, WsRight right, GError **error)
{
    if (right == WS_RIGHT_NONE)
        return TRUE;
    if (caller->is_gateway)
        return right == (caller->user == NULL ? WS_RIGHT_GATEWAY : WS_RIGHT_ENTER) ||
               ws_fail(error, WS_ERROR_DENIED, "an SSH gateway may not do that");
    if (caller->user == NULL)
        return ws_fail(
            error, WS_ERROR_UNAUTHORIZED,
            "this daemon needs a token; ask an admin for one, and run `workspace login`");
    if (right == WS_RIGHT_CALLER || ws_right_is_to_workspace(right))
        return TRUE;
    if (caller->only != NULL)
        return ws_fail(error, WS_ERROR_DENIED, "this token is only for using the workspace %s",
                       caller->only);
    return right != WS_RIGHT_ADMIN || caller->is_admin ||
           ws_fail(error, WS_ERROR_DENIED, "only an admin may do that, and %s is none",
                   caller->user);
}

static gboolean
check_visible(WsCatalog *catalog, const WsCaller *caller, const char *name, GError **error)
{
    gboolean is_visible = caller->only == NULL || g_str_equal(caller->only, name);
    if (is_visible && !caller->is_admin && !ws_name_belongs_to(name, caller->user) &&
        !ws_shares_lets_in(catalog, name, caller->user, &is_visible, error))
        return FALSE;
    if (!is_visible)
        ws_record_set_missing(error, name);
    return is_visible;
}

char *
ws_rights_resolve(WsCatalog *catalog, const WsCaller *caller, WsRight right, const char *reference,
                  GError **error)
{
    if (!ws_rights_check(caller, right, error))
        return NULL;
    g_autofree char *name = ws_name_qualify(caller->user, reference);
    if (!check_visible(catalog, caller, name, error))
        return NULL;
    if (right != WS_RIGHT_OWN)
        return g_steal_pointer(&name);
    if (!ws_rights_check(caller, WS_RIGHT_USER, error))
        return NULL;
    return caller->is_admin || ws_name_belongs_to(name, caller->user)
               ? g_steal_pointer(&name)
               : ws_fail_null(error, WS_ERROR_DENIED,
                              "%s is shared with you, but only its owner may do that", reference);
}

const char *
ws_rights_act_for(const WsCaller *caller, const char *user, GError **error)
{
    if (user == NULL || g_str_equal(user, caller->user))
        return caller->user;
    return caller->is_admin
               ? user
               : ws_fail_null(error, WS_ERROR_DENIED, "only an admin may act for another user");
}

char *
ws_rights_name_new(const WsCaller *caller, const char *reference, GError **error)
{
    if (!ws_reference_check(reference, error))
        return NULL;
    g_autofree char *name = ws_name_qualify(caller->user, reference);
    g_autofree char *owner = ws_name_owner(name);
    return ws_rights_act_for(caller, owner, error) != NULL ? g_steal_pointer(&name) : NULL;
}

gboolean
ws_rights_check_rules(const WsCaller *caller, const char *const *rules, GError **error)
{
    for (; !caller->is_admin && rules != NULL && *rules != NULL; rules++) {
        g_autoptr(WsRule) rule = ws_rule_parse(*rules, error);
        if (rule == NULL)
            return FALSE;
        if (rule->kind == WS_RULE_NAME && g_str_equal(rule->name, WS_HOST_NAME))
            return ws_fail(error, WS_ERROR_DENIED,
                           "%s is a port of the server itself, which only an admin may open",
                           rule->text);
    }
    return TRUE;
}
