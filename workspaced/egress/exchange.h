/* The HTTP between a workspace and one host. Each request must name that host. Secrets go into
 * requests in place of their placeholders, and are masked in responses. Nothing here does I/O. */
#pragma once
#include "workspaced/egress/policy.h"

typedef struct WsExchange WsExchange;

/* Borrows @target and @grants, the WsGrants that may be used. There may be none. */
WsExchange *ws_exchange_new(const WsTarget *target, const GPtrArray *grants);
void ws_exchange_free(WsExchange *exchange);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsExchange, ws_exchange_free)

/* Each appends to @out what is to be passed on. @size is 0 at the end. A request that must not pass
 * is WS_ERROR_DENIED. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_exchange_request(WsExchange *exchange, const guint8 *bytes, gsize size, GByteArray *out,
                             GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_exchange_response(WsExchange *exchange, const guint8 *bytes, gsize size,
                              GByteArray *out, GError **error);

/* Whether a response of the daemon's own would be understood: none has been partly passed on. */
gboolean ws_exchange_can_interject(const WsExchange *exchange);

/* The names of the secrets that were put in, with spaces between. */
char *ws_exchange_used_secrets(const WsExchange *exchange);
