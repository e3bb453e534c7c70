#include "workspaced/build/registries.h"

#include <string.h>

#include "common/error.h"
#include "workspaced/egress/dial.h"

#define HTTPS_PORT 443

gboolean
ws_registry_check_address(const WsTarget *target, const WsAddress *address,
                          const WsEgressSettings *settings, const GArray *own, GError **error)
{
    WsClosure closure;
    if (!ws_address_is_closed(address, own, &closure))
        return TRUE;
    if (!closure.can_open)
        return ws_fail(error, WS_ERROR_DENIED, "%s leads to %s, which nothing opens", target->host,
                       closure.what);
    g_autofree char *where = ws_target_format(target);
    return ws_rules_match(settings->registries, target) != NULL ||
           ws_fail(error, WS_ERROR_DENIED,
                   "%s leads to %s of the server's; its operator can name %s in egress.registries",
                   target->host, closure.what, where);
}

gboolean
ws_registry_check_addresses(const WsTarget *target, const GArray *addresses,
                            const WsEgressSettings *settings, GError **error)
{
    g_autoptr(GArray) own = ws_own_addresses(error);
    for (guint i = 0; own != NULL && i < addresses->len; i++) {
        if (!ws_registry_check_address(target, &g_array_index(addresses, WsAddress, i), settings,
                                       own, error))
            return FALSE;
    }
    return own != NULL;
}

gboolean
ws_registry_check(const char *registry, const WsEgressSettings *settings, GError **error)
{
    g_autoptr(WsTarget) target = strchr(registry, ':') != NULL
                                     ? ws_target_parse(registry, error)
                                     : ws_target_new(registry, HTTPS_PORT, error);
    if (target == NULL)
        return FALSE;
    g_autoptr(GArray) addresses = ws_resolve(target->host, settings->proxy_resolves ? NULL : error);
    return addresses != NULL ? ws_registry_check_addresses(target, addresses, settings, error)
                             : settings->proxy_resolves;
}
