/* The "egress" section of config.json: what the operator sets for all workspaces. */
#pragma once
#include "common/json.h"
#include "workspaced/egress/rule.h"

typedef struct {
    GStrv setup;            /* the rules that apply instead of a workspace's during its set-up */
    GStrv ceiling;          /* NULL for none */
    GHashTable *groups;     /* GStrv of rules by name */
    GArray *private_ranges; /* WsCidrs that are opened */
    GPtrArray *registries;  /* WsRules: those that any user may pull from, though they are closed */
    GUri *proxy;            /* or NULL */
    gboolean proxy_resolves;
    char *ca_file; /* more CAs for secrets' hosts, or NULL */
} WsEgressSettings;

/* The caller clears @out_settings even after a failure. Mistakes of type are left in @section. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_egress_settings_read(WsJsonReader *section, WsEgressSettings *out_settings,
                                 GError **error);
void ws_egress_settings_clear(WsEgressSettings *settings);

/* Checks the rules @texts, which may be NULL, of the setting @key. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_egress_settings_check_rules(const WsEgressSettings *settings, const char *key,
                                        GStrv texts, GError **error);
