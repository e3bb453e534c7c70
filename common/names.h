/* The names of users and workspaces.
 *
 * A caller names a workspace by a reference: NAME for one of their own, or OWNER/NAME. The daemon
 * knows it by its full name, which is OWNER/NAME too, but plain NAME if it is the first user's. So
 * a daemon with one user shows no owner anywhere. Secrets are named in the same way. */
#pragma once
#include <glib.h>

/* The user who is always there: the daemon's own account. */
#define WS_FIRST_USER "admin"

/* How a token starts, so that scanners for leaked credentials know one; and how the same token
 * starts as a key for the E2B SDKs. */
#define WS_TOKEN_PREFIX "wsd_"
#define WS_E2B_KEY_PREFIX "e2b_"

#define WS_MAX_NAME_LENGTH 63
#define WS_MAX_USER_LENGTH 32
#define WS_MAX_REFERENCE_LENGTH (WS_MAX_USER_LENGTH + 1 + WS_MAX_NAME_LENGTH)

/* A workspace's name is also its host name, and its user name for SSH. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_name_check(const char *name, GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_user_name_check(const char *name, GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_reference_check(const char *reference, GError **error);

/* The nearest valid name to @text. */
char *ws_name_derive(const char *text);

/* The full name that @user means by @reference; and the reference by which @user knows it. */
char *ws_name_qualify(const char *user, const char *reference);
char *ws_name_relative(const char *user, const char *full_name);

/* The two parts of a full name. */
char *ws_name_owner(const char *full_name);
const char *ws_name_short(const char *full_name);

gboolean ws_name_belongs_to(const char *full_name, const char *user);
