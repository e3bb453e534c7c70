/* The servers that the user has logged in to, in a file that only they can read. */
#pragma once
#include "client/server.h"

/* As a value of --server: the daemon of the state folder. */
#define WS_LOCAL_SERVER "local"

/* The absolute path of @name in the user's folder of settings. */
char *ws_logins_path(const char *name);

/* The server that a command is to use: @named, which may be NULL, or else that of
 * $WORKSPACED_SERVER, of the last login, or the local one. The environment's token, fingerprint and
 * CA come before those that are stored. */
WsServer *ws_logins_choose(const char *named, GError **error);

/* What is stored for @url; or a server with only that URL. */
WsServer *ws_logins_find(const char *url, GError **error);

/* Replaces how @server is recognised, if either is not NULL. Both are as a user wrote them. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_logins_set_trust(WsServer *server, const char *fingerprint, const char *ca_file,
                             GError **error);

/* Stores @server, and makes it the one that is used. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_logins_add(const WsServer *server, GError **error);

/* Forgets @url, or the one that is used if that is NULL, and gives its URL. */
char *ws_logins_remove(const char *url, GError **error);
