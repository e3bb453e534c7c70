/* Downloading a Feature's tarball, on the host. No login or cookie is ever sent. */
#pragma once
#include "workspaced/egress/gate.h"

/* Writes what is at @url to @fd, and gives its digest. Each redirect and each address must pass
 * the checks of feature-url.h, with @gate's policy. The operator's proxy and CAs apply. Unless it
 * @is_trusted, loopback is as closed as any private address. */
char *ws_feature_download(WsGate *gate, gboolean is_trusted, const char *url, int fd,
                          GCancellable *cancellable, GError **error);
