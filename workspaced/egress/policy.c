#include "workspaced/egress/policy.h"

void
ws_grant_free(WsGrant *grant)
{
    g_free(grant->name);
    g_free(grant->placeholder);
    g_free(grant->value);
    g_ptr_array_unref(grant->hosts);
    g_free(grant);
}

WsPolicy *
ws_policy_new(const char *workspace, GArray *private_ranges)
{
    WsPolicy *policy = g_atomic_rc_box_new0(WsPolicy);
    policy->workspace = g_strdup(workspace);
    policy->rules = ws_rules_new();
    policy->private_ranges = g_array_ref(private_ranges);
    policy->grants = g_ptr_array_new_with_free_func((GDestroyNotify)ws_grant_free);
    return policy;
}

WsPolicy *
ws_policy_ref(WsPolicy *policy)
{
    return g_atomic_rc_box_acquire(policy);
}

static void
policy_clear(gpointer data)
{
    WsPolicy *policy = data;
    g_free(policy->workspace);
    g_ptr_array_unref(policy->rules);
    g_clear_pointer(&policy->ceiling, g_ptr_array_unref);
    g_array_unref(policy->private_ranges);
    g_ptr_array_unref(policy->grants);
    g_clear_pointer(&policy->authority, ws_authority_free);
}

void
ws_policy_unref(WsPolicy *policy)
{
    g_atomic_rc_box_release_full(policy, policy_clear);
}

GPtrArray *
ws_policy_grants_for(const WsPolicy *policy, const WsTarget *target)
{
    GPtrArray *found = g_ptr_array_new();
    for (guint i = 0; i < policy->grants->len; i++) {
        WsGrant *grant = policy->grants->pdata[i];
        if (ws_rules_match(grant->hosts, target) != NULL)
            g_ptr_array_add(found, grant);
    }
    return found;
}

void
ws_ruling_clear(WsRuling *ruling)
{
    g_free(ruling->rule);
    g_free(ruling->reason);
    g_free(ruling->fix);
    *ruling = (WsRuling){0};
}

char *
ws_ruling_explain(const WsRuling *ruling, const WsTarget *target)
{
    g_autofree char *where = ws_target_format(target);
    if (ruling->fix == NULL)
        return g_strdup_printf("blocked: %s; %s", where, ruling->reason);
    return g_strdup_printf("blocked: %s; allow with %s (%s)", where, ruling->fix, ruling->reason);
}

static gboolean
is_opened(const WsPolicy *policy, const WsAddress *address, const WsClosure *closure)
{
    for (guint i = 0; closure->can_open && i < policy->private_ranges->len; i++) {
        const WsCidr *opened = &g_array_index(policy->private_ranges, WsCidr, i);
        if (opened->bits >= closure->range.bits && ws_cidr_contains(opened, address))
            return TRUE;
    }
    return FALSE;
}

/* The address is left out: the guest reads this, and must not learn what internal names stand for.
 */
static WsRuling
rule_closed(const WsClosure *closure)
{
    if (!closure->can_open)
        return (WsRuling){
            .reason = g_strdup_printf("it leads to %s, which nothing opens", closure->what)};
    return (WsRuling){NULL, g_strdup_printf("it leads to %s", closure->what),
                      g_strdup("egress.private in config.json")};
}

static WsRuling
rule_unlisted(const WsPolicy *policy, const WsTarget *target, const char *reason)
{
    g_autofree char *rule = ws_target_format(target);
    char *fix = policy->is_for_set_up
                    ? g_strdup("egress.setup in config.json")
                    : g_strdup_printf("`workspace egress allow %s %s`", policy->workspace, rule);
    return (WsRuling){NULL, g_strdup(reason), fix};
}

static gboolean
is_allowed_only_as_public(const WsPolicy *policy, const WsTarget *target)
{
    const WsRule *rule = ws_rules_match(policy->rules, target);
    g_autoptr(GPtrArray) grants = ws_policy_grants_for(policy, target);
    return rule != NULL && rule->kind == WS_RULE_PUBLIC && grants->len == 0;
}

WsRuling
ws_policy_judge_address(const WsPolicy *policy, const WsTarget *target, const WsAddress *address,
                        const GArray *own)
{
    WsClosure closure;
    if (!ws_address_is_closed(address, own, &closure))
        return (WsRuling){0};
    if (!is_opened(policy, address, &closure))
        return rule_closed(&closure);
    /* A range that is opened for one mirror must not be open to every repository's set-up. */
    return is_allowed_only_as_public(policy, target)
               ? rule_unlisted(policy, target, "@public does not cover its address")
               : (WsRuling){0};
}

/* Their addresses would be refused too. This says so without a lookup, which a proxy may be doing.
 */
static const char *
refuse_name(const char *name)
{
    if (g_str_equal(name, "localhost") || g_str_has_suffix(name, ".localhost"))
        return "the host's loopback is reached only as " WS_HOST_NAME ":PORT";
    if (g_strv_contains((const char *[]){"metadata", "metadata.google.internal", "metadata.goog",
                                         "instance-data", NULL},
                        name))
        return "it is a cloud metadata service, which nothing opens";
    return NULL;
}

static char *
find_allowance(const WsPolicy *policy, const WsTarget *target)
{
    const WsRule *rule = ws_rules_match(policy->rules, target);
    if (rule != NULL)
        return g_strdup(rule->origin);
    g_autoptr(GPtrArray) grants = ws_policy_grants_for(policy, target);
    return grants->len > 0 ? g_strconcat("secret ", ((const WsGrant *)grants->pdata[0])->name, NULL)
                           : NULL;
}

/* Empty if @target is within the limits that bind every rule. */
static WsRuling
judge_limits(const WsPolicy *policy, const WsTarget *target, const GArray *own)
{
    WsRuling ruling = {.reason = g_strdup(refuse_name(target->host))};
    if (ruling.reason == NULL && target->is_address)
        ruling = ws_policy_judge_address(policy, target, &target->address, own);
    if (ruling.reason != NULL)
        return ruling;
    if (policy->ceiling != NULL && ws_rules_match(policy->ceiling, target) == NULL)
        return (WsRuling){NULL, g_strdup("it is above the operator's ceiling"),
                          g_strdup("egress.ceiling in config.json")};
    return ruling;
}

WsRuling
ws_policy_judge(const WsPolicy *policy, const WsTarget *target, const GArray *own)
{
    WsRuling ruling = judge_limits(policy, target, own);
    if (ruling.reason != NULL || (ruling.rule = find_allowance(policy, target)) != NULL)
        return ruling;
    return rule_unlisted(policy, target,
                         policy->is_for_set_up ? "only those rules apply during set-up"
                                               : "no rule allows it");
}

static WsRuling
find_range_bar(const WsPolicy *policy, const WsCidr *range)
{
    for (guint i = 0; i < policy->private_ranges->len; i++) {
        if (ws_cidr_contains(range, &g_array_index(policy->private_ranges, WsCidr, i).base))
            return (WsRuling){0};
    }
    WsClosure closure;
    gboolean is_within = ws_address_is_closed(&range->base, NULL, &closure) &&
                         range->bits >= closure.range.bits && range->bits > 0;
    return is_within && !is_opened(policy, &range->base, &closure) ? rule_closed(&closure)
                                                                   : (WsRuling){0};
}

WsRuling
ws_policy_find_bar(const WsPolicy *policy, const WsRule *rule)
{
    if (rule->kind == WS_RULE_RANGE)
        return find_range_bar(policy, &rule->range);
    if (rule->kind != WS_RULE_NAME || rule->port == WS_PORTS_ALL)
        return (WsRuling){0};
    WsTarget target = {.host = rule->name, .port = rule->port != WS_PORTS_WEB ? rule->port : 443};
    WsRuling ruling = judge_limits(policy, &target, NULL);
    if (ruling.reason == NULL || rule->port != WS_PORTS_WEB)
        return ruling;
    ws_ruling_clear(&ruling);
    target.port = 80;
    return judge_limits(policy, &target, NULL);
}
