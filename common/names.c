#include "common/names.h"

#include <string.h>

#include "common/error.h"

static gboolean
check_word(const char *word, const char *kind, guint max_length, GError **error)
{
    gsize length = strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789-_");
    if (word[length] == '\0' && length <= max_length && g_ascii_isalnum(word[0]))
        return TRUE;
    return ws_fail(error, WS_ERROR_INVALID,
                   "\"%.100s\" is not a valid %s name: use up to %u lower-case letters, "
                   "digits, - and _, starting with a letter or digit",
                   word, kind, max_length);
}

gboolean
ws_name_check(const char *name, GError **error)
{
    return check_word(name, "workspace", WS_MAX_NAME_LENGTH, error);
}

gboolean
ws_user_name_check(const char *name, GError **error)
{
    return check_word(name, "user", WS_MAX_USER_LENGTH, error);
}

gboolean
ws_reference_check(const char *reference, GError **error)
{
    g_autofree char *owner = ws_name_owner(reference);
    return ws_name_check(ws_user_name_check(owner, NULL) ? ws_name_short(reference) : reference,
                         error);
}

char *
ws_name_derive(const char *text)
{
    GString *name = g_string_new(NULL);
    for (; *text != '\0' && name->len < WS_MAX_NAME_LENGTH; text++) {
        if (g_ascii_isalnum(*text) || (*text == '_' && name->len > 0))
            g_string_append_c(name, g_ascii_tolower(*text));
        else if (name->len > 0 && name->str[name->len - 1] != '-')
            g_string_append_c(name, '-');
    }
    if (name->len > 0 && name->str[name->len - 1] == '-')
        g_string_truncate(name, name->len - 1);
    if (name->len == 0)
        g_string_assign(name, "workspace");
    return g_string_free(name, FALSE);
}

/* Spells out the owner of @name, who is @implied if it has none, unless that is @silent. */
static char *
respell(const char *name, const char *implied, const char *silent)
{
    g_autofree char *owner = strchr(name, '/') != NULL ? ws_name_owner(name) : g_strdup(implied);
    const char *rest = ws_name_short(name);
    /* "admin/a/b" must not become "a/b", which is someone else's. */
    return g_str_equal(owner, silent) && strchr(rest, '/') == NULL
               ? g_strdup(rest)
               : g_strconcat(owner, "/", rest, NULL);
}

char *
ws_name_qualify(const char *user, const char *reference)
{
    return respell(reference, user, WS_FIRST_USER);
}

char *
ws_name_relative(const char *user, const char *full_name)
{
    return respell(full_name, WS_FIRST_USER, user);
}

char *
ws_name_owner(const char *full_name)
{
    const char *slash = strchr(full_name, '/');
    return slash != NULL ? g_strndup(full_name, slash - full_name) : g_strdup(WS_FIRST_USER);
}

const char *
ws_name_short(const char *full_name)
{
    const char *slash = strchr(full_name, '/');
    return slash != NULL ? slash + 1 : full_name;
}

gboolean
ws_name_belongs_to(const char *full_name, const char *user)
{
    g_autofree char *owner = ws_name_owner(full_name);
    return g_str_equal(owner, user);
}
