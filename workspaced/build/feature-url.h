/* Where the daemon may go for a Feature's tarball, whose URL a repository chose. Nothing here does
 * I/O. */
#pragma once
#include "workspaced/egress/policy.h"

/* Whether the host of @url is "localhost" or a loopback address. */
gboolean ws_feature_url_is_loopback(GUri *url);

/* WS_ERROR_DENIED unless @url may be asked for. @first is the URL as it was written, which is @url
 * or has led to it by redirects. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_feature_url_check(GUri *url, GUri *first, GError **error);

/* WS_ERROR_DENIED unless @url, which has passed that check, may be reached at @address. @policy is
 * that of the set-up, and @own, which may be NULL, has the host's WsAddresses. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_feature_url_check_address(GUri *url, const WsAddress *address, const WsPolicy *policy,
                                      const GArray *own, GError **error);

/* The same, but loopback too is closed unless the operator has opened it. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_feature_url_check_opened(GUri *url, const WsAddress *address, const WsPolicy *policy,
                                     const GArray *own, GError **error);
