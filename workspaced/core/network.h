/* What a workspace may reach: its rules and grants in the catalog, made into its gate's policy.
 * None of this takes the turn, so rules change at once, whatever the workspace is doing. */
#pragma once
#include "workspaced/core/workspace.h"

/* Checks rules as a user gives them, and gives each in its one spelling. */
GStrv ws_network_check_rules(WsCore *core, const char *const *texts, GError **error);

/* These change only the catalog. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_network_store_rules(WsCatalog *catalog, const char *workspace_id,
                                const char *const *rules, GError **error);
GPtrArray *ws_network_load_rules(WsCatalog *catalog, const char *workspace_id, GError **error);

/* Stores the rules and the grants that @order states. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_network_store_order(WsCore *core, const char *workspace_id, const WsOrder *order,
                                GError **error);

/* Gives a new @fork the CA of its origin, which its disk trusts; and its rules and its grants, each
 * unless @order states some or it @is_offline. Placeholders stay the same, since files may hold
 * them. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_network_inherit(WsCore *core, const WsRecord *fork, const WsOrder *order,
                            gboolean is_offline, GError **error);

/* Brings the gate in line with the catalog. After a failure, the gate allows nothing. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_network_refresh(WsWorkspace *workspace, GError **error);

/* Puts the operator's rules for set-up in the place of the workspace's, or ends that. */
gboolean ws_network_set_setting_up(WsWorkspace *workspace, gboolean is_setting_up, GError **error);

/* A gate of its own for a workspace's builders, with the operator's rules for set-up. */
WsGate *ws_network_open_set_up_gate(WsCore *core, const WsRecord *record, GError **error);

/* The certificate of the workspace's CA, which is made when it is first needed. */
char *ws_network_certificate(WsCatalog *catalog, const WsRecord *record, GError **error);

/* The operations. Either changes all of @rules or none. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_network_allow(const WsTask *task, const char *name, const char *const *rules,
                          GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_network_revoke(const WsTask *task, const char *name, const char *const *rules,
                           GError **error);

/* The policy that applies outside set-up. */
WsPolicy *ws_network_policy(WsCore *core, const WsRecord *record, GError **error);
