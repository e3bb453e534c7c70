/* Who may do what (docs/users.md). This is the one place that decides it. */
#pragma once
#include "workspaced/core/users.h"

typedef struct {
    char *user; /* NULL for nobody, and for a gateway at which nobody has logged in yet */
    gboolean is_admin;
    gboolean is_local; /* the daemon's own account or root, on its socket, with no token */
    gboolean is_gateway;
    char *only;        /* the full name of the one workspace to which it is bound, or NULL */
    guint64 max_disk;  /* their quota */
    gint64 expires_ms; /* since 1970; 0 for never */
} WsCaller;

WsCaller ws_caller_of(const WsUser *user);
void ws_caller_clear(WsCaller *caller);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsCaller, ws_caller_clear)

/* A gateway has only the rights that name it. */
typedef enum {
    WS_RIGHT_NONE,
    WS_RIGHT_GATEWAY, /* a gateway before its login, or else as WS_RIGHT_USER */
    WS_RIGHT_CALLER,  /* any user */
    WS_RIGHT_USER,    /* one who is not bound to a workspace */
    WS_RIGHT_ADMIN,

    /* These are rights to a workspace. An admin has them to each. */
    WS_RIGHT_ENTER, /* as the next; a gateway has it too */
    WS_RIGHT_USE,   /* the owner, and those with whom it is shared */
    WS_RIGHT_OWN,   /* the owner, unless bound */
} WsRight;

gboolean ws_right_is_to_workspace(WsRight right);

/* For a right that is not to a workspace. Fails with WS_ERROR_UNAUTHORIZED or _DENIED. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_rights_check(const WsCaller *caller, WsRight right, GError **error);

/* For one that is. Gives the workspace's full name; it need not exist if the caller could own it.
 * One that the caller may not use gives the same failure whether or not it exists. */
char *ws_rights_resolve(WsCatalog *catalog, const WsCaller *caller, WsRight right,
                        const char *reference, GError **error);

/* The user for whom the caller acts: @user, whom only an admin may choose, or themselves if it is
 * NULL. It is borrowed. */
const char *ws_rights_act_for(const WsCaller *caller, const char *user, GError **error);

/* The full name for a new workspace, whose owner is chosen likewise. */
char *ws_rights_name_new(const WsCaller *caller, const char *reference, GError **error);

/* Only an admin may open the host's own ports to a workspace. @rules may be NULL. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_rights_check_rules(const WsCaller *caller, const char *const *rules, GError **error);
