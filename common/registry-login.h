/* A login to an image registry: finding the user's own, and passing one on. */
#pragma once
#include <gio/gio.h>

#include "common/json.h"

typedef struct {
    char *host; /* HOST[:PORT], as in an image's name */
    char *user; /* "<token>" if the secret is an identity token */
    char *secret;
} WsRegistryLogin;

void ws_registry_login_free(WsRegistryLogin *login);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsRegistryLogin, ws_registry_login_free)

/* What `docker login` gave to a credential store, which skopeo does not ask. NULL if Docker's
 * config names no store for @host, the store has no answer, or $REGISTRY_AUTH_FILE is set. */
WsRegistryLogin *ws_registry_login_ask_store(const char *host, GCancellable *cancellable);

/* That, or else what `docker login` or `skopeo login` wrote to a file. */
WsRegistryLogin *ws_registry_login_find(const char *host, GError **error);

/* The text of skopeo's --authfile. @login may be NULL, for one that has none. */
char *ws_registry_login_format_file(const WsRegistryLogin *login);

json_object *ws_registry_login_to_json(const WsRegistryLogin *login);

/* The WsRegistryLogins in an @array of those, which may be NULL. */
GPtrArray *ws_registry_logins_read(json_object *array, GError **error);

/* Borrowed, or NULL. @logins may be NULL. */
const WsRegistryLogin *ws_registry_logins_get(const GPtrArray *logins, const char *host);
