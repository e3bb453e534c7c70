/* Reaching a target that a rule allows. A name is resolved once, and only an address that was
 * checked is dialled. All of this blocks. */
#pragma once
#include "workspaced/egress/link.h"
#include "workspaced/egress/policy.h"
#include "workspaced/egress/settings.h"

/* The WsAddresses of the host's interfaces, or NULL if they cannot be had. */
GArray *ws_own_addresses(GError **error);

/* The WsAddresses that @name has. */
GArray *ws_resolve(const char *name, GError **error);

/* Sets @server->fd to one of @addresses, which the caller has judged, and which it may reorder. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_dial_directly(WsLink *server, GArray *addresses, guint16 port, GError **error);

/* Sets @server->fd and *@out_address. If the policy admits none of the addresses, the error is
 * WS_ERROR_DENIED, and @ruling says why. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_dial(const WsEgressSettings *settings, const WsPolicy *policy, const WsTarget *target,
                 WsLink *server, char **out_address, WsRuling *ruling, GError **error);
