/* What a workspace asks to reach, and the rules that may allow it. Nothing here does I/O. */
#pragma once
#include "workspaced/egress/address.h"

/* A port on the host's loopback. */
#define WS_HOST_NAME "host.workspaced.internal"

typedef struct {
    char *
        host; /* a name in lower case with no dot at the end, or an address in its usual spelling */
    guint16 port;
    gboolean is_address;
    WsAddress address;
} WsTarget;

/* @host may be any bytes. */
WsTarget *ws_target_new(const char *host, guint16 port, GError **error);

/* HOST:PORT, with brackets round an IPv6 address. */
WsTarget *ws_target_parse(const char *text, GError **error);
char *ws_target_format(const WsTarget *target);

/* Whether @text, which is a Host header or a TLS server name, names @target. */
gboolean ws_target_is_named(const WsTarget *target, const char *text);
gboolean ws_target_is_host(const WsTarget *target);

void ws_target_free(WsTarget *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsTarget, ws_target_free)

typedef enum {
    WS_RULE_NAME,
    WS_RULE_DOMAIN, /* *.name: all below it, but not itself */
    WS_RULE_RANGE,  /* only for targets that are addresses: a name is never resolved to match it */
    WS_RULE_PUBLIC,
    WS_RULE_GROUP, /* matches nothing until it is expanded: see groups.h */
} WsRuleKind;

enum {
    WS_PORTS_WEB = 0,
    WS_PORTS_ALL = -1
};

typedef struct {
    WsRuleKind kind;
    char *name;
    WsCidr range;
    int port;
    char *text;   /* its one spelling */
    char *origin; /* how the user knows it: @text, or the group or secret that it comes from */
} WsRule;

WsRule *ws_rule_parse(const char *text, GError **error);
void ws_rule_free(WsRule *rule);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsRule, ws_rule_free)

/* An empty array that owns its WsRules. */
GPtrArray *ws_rules_new(void);

/* The first of @rules that matches @target, or NULL. @public comes last, wherever it stands. */
const WsRule *ws_rules_match(const GPtrArray *rules, const WsTarget *target);
