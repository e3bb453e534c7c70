/* What `up` sends to the daemon: the source, and what --copy-in and --repo grant. All of it is read
 * here, as the caller. */
#pragma once
#include "client/cli/cli.h"
#include "common/order.h"
#include "devcontainer/source.h"

/* The repositories of the --repo flags in @specs, which may be NULL. It names them in @order, and
 * touches no network. */
GPtrArray *ws_repos_new(GStrv specs, WsOrder *order, GError **error);

/* Clones those that are URLs. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_repos_fetch(WsCli *cli, const GPtrArray *repos, GError **error);

/* Whether each --copy-in of @order is there to be read. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_copies_check(const WsOrder *order, GError **error);

/* Uploads them all, once fetched, and puts their ids in @body. @source may be NULL. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_upload_all(WsCli *cli, const WsSource *source, const WsOrder *order,
                       const GPtrArray *repos, json_object *body, GError **error);
