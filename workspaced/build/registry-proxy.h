/* A registry can send its client on to any address: by a redirect, as its token service, or with a
 * second answer from DNS. So for a user who is no admin, skopeo connects through this proxy, which
 * judges each address as registries.h does, and dials only one that it has judged. */
#pragma once
#include "workspaced/egress/settings.h"

/* The URL of the proxy, with its password. The first call starts it, for as long as the daemon
 * lives, which @settings must too. */
const char *ws_registry_proxy_url(const WsEgressSettings *settings, GError **error);
