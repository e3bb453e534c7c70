#include "devcontainer/git-url.h"

#include <string.h>

#include "common/error.h"
#include "devcontainer/names.h"

#define SCHEME_PATTERN "^[a-zA-Z][a-zA-Z0-9+.-]*://"
#define SCP_PATTERN "^[^@:/]+@([^@:/]+|\\[[0-9a-fA-F:]+\\]):."
#define HOST_PATTERN "^([a-zA-Z0-9_][a-zA-Z0-9_.-]*|\\[[0-9a-fA-F:.]+\\])(:[0-9]{1,5})?$"

static gboolean
matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

void
ws_git_url_free(WsGitUrl *url)
{
    if (url == NULL)
        return;
    if (url->password != NULL)
        explicit_bzero(url->password, strlen(url->password));
    g_free(url->address);
    g_free(url->path);
    g_free(url->user);
    g_free(url->password);
    g_free(url);
}

gboolean
ws_git_url_is_url(const char *text)
{
    return matches(SCHEME_PATTERN, text) || matches(SCP_PATTERN, text);
}

WsGitUrl *
ws_git_url_for_path(const char *path)
{
    WsGitUrl *url = g_new0(WsGitUrl, 1);
    url->address = g_strdup(path);
    url->path = g_strdup(path);
    return url;
}

/* As in git, a % that starts no escape stands for itself. */
static char *
unescape(const char *text)
{
    char *unescaped = g_uri_unescape_string(text, NULL);
    return unescaped != NULL ? unescaped : g_strdup(text);
}

static WsGitUrl *
parse_scp(const char *text)
{
    WsGitUrl *url = g_new0(WsGitUrl, 1);
    url->address = g_strdup(text);
    url->path = g_strdup(strrchr(text, ':') + 1);
    url->user = g_strndup(text, strcspn(text, "@"));
    return url;
}

/* @rest is [USER[:PASSWORD]@]HOST[:PORT]/PATH. */
static WsGitUrl *
parse_remote(const char *scheme, const char *rest, GError **error)
{
    const char *path = strchrnul(rest, '/');
    g_autofree char *authority = g_strndup(rest, path - rest);
    char *at_sign = strrchr(authority, '@');
    const char *host = at_sign == NULL ? authority : at_sign + 1;
    /* An @ in the path is most likely the end of a password that holds a slash. */
    if (!matches(HOST_PATTERN, host) || strchr(path, '@') != NULL)
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "the URL must be %s://[USER[:PASSWORD]@]HOST[:PORT]/PATH, with / in "
                            "a password written as %%2F and @ in the path as %%40",
                            scheme);
    if (strpbrk(path, "?#") != NULL)
        return ws_fail_null(
            error, WS_ERROR_INVALID,
            "the URL cannot hold ? or #; choose a branch, tag or commit with --ref");

    WsGitUrl *url = g_new0(WsGitUrl, 1);
    url->path = unescape(path);
    if (at_sign != NULL) {
        *at_sign = '\0';
        char *password = authority;
        url->user = unescape(strsep(&password, ":"));
        url->password = password == NULL ? NULL : unescape(password);
    }
    gboolean keeps_user = at_sign != NULL && g_str_equal(scheme, "ssh");
    url->address = g_strconcat(scheme, "://", keeps_user ? authority : "", keeps_user ? "@" : "",
                               host, path, NULL);
    return url;
}

static WsGitUrl *
parse_file(const char *rest, GError **error)
{
    const char *path = g_str_has_prefix(rest, "localhost/") ? strchr(rest, '/') : rest;
    if (*path != '/')
        return ws_fail_null(error, WS_ERROR_INVALID, "a file URL must be file:///PATH");
    WsGitUrl *url = g_new0(WsGitUrl, 1);
    url->address = g_strconcat("file://", path, NULL);
    url->path = unescape(path);
    return url;
}

WsGitUrl *
ws_git_url_parse(const char *text, GError **error)
{
    static const char *const remote_schemes[] = {"https", "http", "ssh", "git", NULL};
    if (ws_has_control_character(text))
        return ws_fail_null(error, WS_ERROR_INVALID, "the URL holds a control character");
    if (!matches(SCHEME_PATTERN, text))
        return parse_scp(text);

    const char *separator = strstr(text, "://");
    g_autofree char *scheme = g_ascii_strdown(text, separator - text);
    if (g_str_equal(scheme, "file"))
        return parse_file(separator + strlen("://"), error);
    if (g_strv_contains(remote_schemes, scheme))
        return parse_remote(scheme, separator + strlen("://"), error);
    return ws_fail_null(error, WS_ERROR_UNSUPPORTED,
                        "%s:// is not supported; use https, http, ssh, git or file", scheme);
}

/* A password may hold a #, and so may a ref. */
char *
ws_git_url_cut_ref(char *text)
{
    char *path =
        matches(SCHEME_PATTERN, text) ? strchrnul(strstr(text, "://") + strlen("://"), '/') : text;
    char *mark = strchr(path, '#');
    if (mark == NULL)
        return NULL;
    *mark = '\0';
    return mark[1] == '\0' ? NULL : g_strdup(mark + 1);
}
