#include "guest/server/account.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static FILE *
open_table(const char *etc, const char *name)
{
    g_autofree char *path = g_build_filename(etc, name, NULL);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "re") : NULL;
}

/* Root is known even to an image that has no passwd file. */
static gboolean
parse_id(const char *text, guint32 *out_id)
{
    guint64 id = 0;
    if (strcmp(text, "root") != 0 &&
        !g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32 - 1, &id, NULL))
        return FALSE;
    *out_id = id;
    return TRUE;
}

static gboolean
find_user(WsAccount *account, const char *etc, const char *user, GError **error)
{
    gboolean is_id = parse_id(user, &account->uid);
    g_autoptr(FILE) table = open_table(etc, "passwd");
    for (const struct passwd *row; table != NULL && (row = fgetpwent(table)) != NULL;) {
        if (is_id ? row->pw_uid != account->uid : strcmp(row->pw_name, user) != 0)
            continue;
        account->name = g_strdup(row->pw_name);
        account->uid = row->pw_uid;
        account->gid = row->pw_gid;
        account->home = g_strdup(row->pw_dir);
        account->shell = g_strdup(row->pw_shell);
        return TRUE;
    }
    return is_id ||
           ws_fail(error, WS_ERROR_INVALID, "there is no user \"%s\" in /etc/passwd", user);
}

static gboolean
find_group(WsAccount *account, const char *etc, const char *group, GError **error)
{
    if (parse_id(group, &account->gid))
        return TRUE;
    g_autoptr(FILE) table = open_table(etc, "group");
    for (const struct group *row; table != NULL && (row = fgetgrent(table)) != NULL;) {
        if (strcmp(row->gr_name, group) == 0) {
            account->gid = row->gr_gid;
            return TRUE;
        }
    }
    return ws_fail(error, WS_ERROR_INVALID, "there is no group \"%s\" in /etc/group", group);
}

static void
add_memberships(WsAccount *account, const char *etc)
{
    g_autoptr(FILE) table = open_table(etc, "group");
    for (const struct group *row; table != NULL && (row = fgetgrent(table)) != NULL;) {
        if (row->gr_gid != account->gid && row->gr_mem != NULL &&
            g_strv_contains((const char *const *)row->gr_mem, account->name))
            g_array_append_val(account->groups, row->gr_gid);
    }
}

static void
set_default(char **field, const char *value)
{
    if (*field != NULL && **field != '\0')
        return;
    g_free(*field);
    *field = g_strdup(value);
}

WsAccount *
ws_account_find(const char *etc, const char *user, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(*user != '\0' ? user : "root", ":", 2);
    g_autoptr(WsAccount) account = g_new0(WsAccount, 1);
    account->groups = g_array_new(FALSE, FALSE, sizeof(gid_t));
    if (!find_user(account, etc, parts[0], error) ||
        (parts[1] != NULL && !find_group(account, etc, parts[1], error)))
        return NULL;

    /* As in Docker, naming a group drops the others. */
    g_array_append_val(account->groups, account->gid);
    if (parts[1] == NULL && account->name != NULL)
        add_memberships(account, etc);
    set_default(&account->home, "/");
    set_default(&account->shell, "/bin/sh");
    return g_steal_pointer(&account);
}

char *
ws_account_name_user(const char *etc, guint32 id)
{
    g_autoptr(FILE) table = open_table(etc, "passwd");
    for (const struct passwd *row; table != NULL && (row = fgetpwent(table)) != NULL;) {
        if (row->pw_uid == id)
            return g_strndup(row->pw_name, LOGIN_NAME_MAX);
    }
    return g_strdup_printf("%u", id);
}

char *
ws_account_name_group(const char *etc, guint32 id)
{
    g_autoptr(FILE) table = open_table(etc, "group");
    for (const struct group *row; table != NULL && (row = fgetgrent(table)) != NULL;) {
        if (row->gr_gid == id)
            return g_strndup(row->gr_name, LOGIN_NAME_MAX);
    }
    return g_strdup_printf("%u", id);
}

gboolean
ws_account_become(const WsAccount *account, GError **error)
{
    if (setgroups(account->groups->len, (const gid_t *)account->groups->data) < 0 ||
        setgid(account->gid) < 0 || setuid(account->uid) < 0)
        return ws_fail_errno(error, "cannot become user %u", account->uid);
    return TRUE;
}

void
ws_account_free(WsAccount *account)
{
    g_free(account->name);
    g_array_unref(account->groups);
    g_free(account->home);
    g_free(account->shell);
    g_free(account);
}
