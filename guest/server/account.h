/* The container's users, from its own passwd and group files: its libc may be any, or none. */
#pragma once
#include <glib.h>
#include <sys/types.h>

typedef struct {
    char *name; /* NULL for a number that passwd does not have */
    uid_t uid;
    gid_t gid;
    GArray *groups; /* of gid_t */
    char *home;
    char *shell;
} WsAccount;

void ws_account_free(WsAccount *account);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsAccount, ws_account_free)

/* @user is USER or USER:GROUP, each a name or a number. The files are those in the folder @etc. */
WsAccount *ws_account_find(const char *etc, const char *user, GError **error);

/* The name for @id, or else the number. */
char *ws_account_name_user(const char *etc, guint32 id);
char *ws_account_name_group(const char *etc, guint32 id);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_account_become(const WsAccount *account, GError **error);
