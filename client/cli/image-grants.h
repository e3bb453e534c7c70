/* What `up` and `rebuild` send so that the daemon can get an image that only the caller can. */
#pragma once
#include "client/cli/cli.h"

#define WS_REGISTRY_LOGIN_OPTION(hosts)                                                            \
    {                                                                                              \
        "registry-login", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, hosts,                                \
            "Lend the daemon your login to this registry, for this command", "HOST[:PORT]"         \
    }

/* Turns an absolute *@image, which may be NULL, into the name of an upload if it is a path that the
 * daemon will not read for this caller. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_image_name_for_daemon(WsCli *cli, char **image, GError **error);

/* Uploads @image if it has such a name, and puts that and the logins to @registries in @body.
 * Either may be NULL. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_image_grants_send(WsCli *cli, const char *image, GStrv registries, json_object *body,
                              GError **error);
