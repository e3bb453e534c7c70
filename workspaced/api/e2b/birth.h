/* Making the workspace of a sandbox or a snapshot. */
#pragma once
#include "workspaced/api/e2b/call.h"

typedef struct {
    const WsRecord *origin; /* what it is a fork of; NULL for the built-in image */
    const char *checkpoint; /* of that; NULL for the present */
    gboolean has_ram;       /* of the present */
    gboolean is_offline;    /* it gets no rule and no secret of its origin */
    GStrv egress;           /* these two may be NULL */
    GStrv env;
    guint timeout_s;
    const char *idempotency_key; /* or NULL */
    const WsSandbox *sandbox;
} WsBirth;

/* Gives what the SDK is told of it. A failure leaves nothing. With the key and the request of an
 * earlier birth whose sandbox is still there, it gives that one. */
json_object *ws_e2b_give_birth(const WsE2bCall *call, const WsBirth *birth, GError **error);

/* The caller's workspace with the name @text, or else their snapshot with that alias. */
WsRecord *ws_e2b_find_template(const WsE2bCall *call, const char *text, GError **error);
