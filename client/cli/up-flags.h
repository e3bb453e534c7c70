/* The flags of `up` and `plan`. */
#pragma once
#include "client/cli/cli.h"
#include "common/order.h"

typedef struct {
    WsOrder *order; /* all but the source and its config */
    char *name;
    char *config;
    gboolean pull;
} WsUpFlags;

void ws_up_flags_clear(WsUpFlags *flags);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsUpFlags, ws_up_flags_clear)

/* The caller clears @out_flags even after a failure. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_up_flags_parse(WsCli *cli, WsUpFlags *out_flags, GError **error);
