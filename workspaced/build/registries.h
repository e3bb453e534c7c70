/* Which registries the daemon asks on behalf of a user who is no admin. */
#pragma once
#include "workspaced/egress/settings.h"

/* WS_ERROR_DENIED if the registry at @target may not be reached at @address. @own, which may be
 * NULL, has the host's WsAddresses. It does no I/O. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_registry_check_address(const WsTarget *target, const WsAddress *address,
                                   const WsEgressSettings *settings, const GArray *own,
                                   GError **error);

/* The same for each of the WsAddresses in @addresses, on this host. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_registry_check_addresses(const WsTarget *target, const GArray *addresses,
                                     const WsEgressSettings *settings, GError **error);

/* And for each address that @registry, which is HOST[:PORT], resolves to. Blocks. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_registry_check(const char *registry, const WsEgressSettings *settings, GError **error);
