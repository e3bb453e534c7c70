/* The flags of `up` and `plan`, and those that `fork` and `update` share with them. */
#pragma once
#include "client/cli/cli.h"
#include "common/order.h"

typedef struct {
    WsOrder *order; /* all but the source, its config and the repositories */
    char *name;
    char *config;
    GStrv repos;      /* as given, so with their credentials */
    GStrv registries; /* of --registry-login */
    gboolean pull;
} WsUpFlags;

void ws_up_flags_clear(WsUpFlags *flags);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsUpFlags, ws_up_flags_clear)

/* The caller clears @out_flags even after a failure. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_up_flags_parse(WsCli *cli, WsUpFlags *out_flags, GError **error);

/* The last step of that: makes the paths in @order absolute, and says in it who the caller is. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_order_anchor(WsOrder *order, GError **error);

typedef enum {
    WS_SETTINGS_OF_UP,
    WS_SETTINGS_OF_FORK,
    WS_SETTINGS_OF_UPDATE,
} WsSettingsOf;

/* Parses the command's arguments, with its @own options (which may be NULL) and the settings. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_settings_flags_parse(WsCli *cli, const GOptionEntry *own, WsSettingsOf use,
                                 WsOrder *order, GError **error);
