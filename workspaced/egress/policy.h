/* What one workspace may reach. A policy does not change once it is shared, and judging does no
 * I/O. */
#pragma once
#include "workspaced/egress/authority.h"
#include "workspaced/egress/rule.h"

/* A secret that is granted to the workspace. */
typedef struct {
    char *name;
    char *placeholder;
    char *value;
    GPtrArray *hosts; /* WsRules */
} WsGrant;

void ws_grant_free(WsGrant *grant);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsGrant, ws_grant_free)

typedef struct {
    char *workspace;
    gboolean is_for_set_up; /* these are the operator's rules for set-up */
    GPtrArray *rules;       /* WsRules, expanded */
    GPtrArray *ceiling;     /* the same, or NULL */
    GArray *private_ranges; /* WsCidrs */
    GPtrArray *grants;      /* WsGrants */
    WsAuthority *authority; /* if there are grants */
} WsPolicy;

/* One that allows nothing. */
WsPolicy *ws_policy_new(const char *workspace, GArray *private_ranges);
WsPolicy *ws_policy_ref(WsPolicy *policy);
void ws_policy_unref(WsPolicy *policy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsPolicy, ws_policy_unref)

typedef struct {
    char *rule;   /* the one that allows it; NULL if it is denied */
    char *reason; /* why it is denied */
    char *fix;    /* what would allow it, or NULL if nothing does */
} WsRuling;

void ws_ruling_clear(WsRuling *ruling);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsRuling, ws_ruling_clear)

/* "blocked: HOST:PORT; allow with ..." */
char *ws_ruling_explain(const WsRuling *ruling, const WsTarget *target);

/* @own, which may be NULL, has the host's WsAddresses. A name that is allowed must still pass
 * ws_policy_judge_address() with each address that it resolves to. */
WsRuling ws_policy_judge(const WsPolicy *policy, const WsTarget *target, const GArray *own);

/* Says why, if the operator's limits keep @rule from allowing anything; else it is empty. */
WsRuling ws_policy_find_bar(const WsPolicy *policy, const WsRule *rule);

/* Says why, if @target may not be reached at @address; else it is empty. */
WsRuling ws_policy_judge_address(const WsPolicy *policy, const WsTarget *target,
                                 const WsAddress *address, const GArray *own);

/* The WsGrants, borrowed, whose hosts include @target. */
GPtrArray *ws_policy_grants_for(const WsPolicy *policy, const WsTarget *target);
