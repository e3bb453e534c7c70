#include "devcontainer/git-url.h"

#include <string.h>

#include "common/error.h"
#include "devcontainer/names.h"

#define SCHEME_PATTERN "^[a-zA-Z][a-zA-Z0-9+.-]*://"
#define SCP_PATTERN "^[^@:/]+@([^@:/[]+|\\[[0-9a-fA-F:]+\\]):."
#define HOST_PATTERN "^([a-zA-Z0-9_][a-zA-Z0-9_.-]*|\\[[0-9a-fA-F:.]+\\])(:[0-9]{1,5})?$"
/* An address in which no two parsers would see different hosts. */
#define PLAIN_PATTERN "^([a-z]+://)?([\\w.-]+@)?([\\w.-]+|\\[[0-9a-fA-F:.]+\\])[:/][^@]*$"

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
    g_free(url->scheme);
    g_free(url->host);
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

/* The end of the host at the start of @text. */
static const char *
skip_host(const char *text)
{
    return strchrnul(*text == '[' ? strchrnul(text, ']') : text, ':');
}

static guint
usual_port(const char *scheme)
{
    static const struct {
        const char *scheme;
        guint port;
    } ports[] = {{"https", 443}, {"http", 80}, {"ssh", 22}, {"git", 9418}};
    for (gsize i = 0; i < G_N_ELEMENTS(ports); i++) {
        if (g_str_equal(scheme, ports[i].scheme))
            return ports[i].port;
    }
    return 0;
}

static WsGitUrl *
parse_scp(const char *text)
{
    WsGitUrl *url = g_new0(WsGitUrl, 1);
    url->address = g_strdup(text);
    url->user = g_strndup(text, strcspn(text, "@"));
    const char *host = strchr(text, '@') + 1;
    url->scheme = g_strdup("ssh");
    url->host = g_ascii_strdown(host, skip_host(host) - host);
    url->port = usual_port("ssh");
    url->path = g_strdup(skip_host(host) + 1);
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
    const char *port = skip_host(host);
    url->scheme = g_strdup(scheme);
    url->host = g_ascii_strdown(host, port - host);
    url->has_port = *port == ':';
    url->port = url->has_port ? g_ascii_strtoull(port + 1, NULL, 10) : usual_port(scheme);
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
    if (ws_has_control_character(text))
        return ws_fail_null(error, WS_ERROR_INVALID, "the URL holds a control character");
    if (!matches(SCHEME_PATTERN, text))
        return parse_scp(text);

    const char *separator = strstr(text, "://");
    g_autofree char *scheme = g_ascii_strdown(text, separator - text);
    if (g_str_equal(scheme, "file"))
        return parse_file(separator + strlen("://"), error);
    if (usual_port(scheme) != 0)
        return parse_remote(scheme, separator + strlen("://"), error);
    return ws_fail_null(error, WS_ERROR_UNSUPPORTED,
                        "%s:// is not supported; use https, http, ssh, git or file", scheme);
}

/* How much of @url's address comes before its path. */
static gsize
measure_server(const WsGitUrl *url)
{
    const char *address = url->address;
    if (matches(SCHEME_PATTERN, address))
        return strchrnul(strstr(address, "://") + strlen("://"), '/') - address;
    return url->host == NULL ? 0 : skip_host(strchr(address, '@') + 1) + 1 - address;
}

/* As in git, the parent's address counts as a folder. Unlike there, the host cannot be left. */
static char *
join_relative(const WsGitUrl *parent, const char *text, GError **error)
{
    gsize start = measure_server(parent);
    g_autoptr(GString) address = g_string_new(parent->address);
    while (address->len > start && g_str_has_suffix(address->str, "/"))
        g_string_truncate(address, address->len - 1);
    for (; g_str_has_prefix(text, "./") || g_str_has_prefix(text, "../");
         text = strchr(text, '/') + 1) {
        if (text[1] == '/')
            continue;
        if (address->len == start)
            return ws_fail_null(error, WS_ERROR_INVALID, "its URL has more ../ than %s has folders",
                                parent->address);
        const char *slash = strrchr(address->str + start, '/');
        g_string_truncate(address, slash != NULL ? (gsize)(slash - address->str) : start);
    }
    gboolean needs_slash =
        address->len > start || parent->address[start] == '/' || parent->address[start] == '\0';
    return g_strconcat(address->str, needs_slash ? "/" : "", text, NULL);
}

WsGitUrl *
ws_git_url_resolve(const WsGitUrl *parent, const char *text, GError **error)
{
    gboolean is_relative = g_str_has_prefix(text, "./") || g_str_has_prefix(text, "../");
    g_autofree char *whole = is_relative ? join_relative(parent, text, error) : g_strdup(text);
    if (whole == NULL)
        return NULL;
    if (ws_has_control_character(whole) || (*whole != '/' && !ws_git_url_is_url(whole)))
        return ws_fail_null(error, WS_ERROR_INVALID, "its URL is not one that is supported");
    g_autoptr(WsGitUrl) url =
        *whole == '/' ? ws_git_url_for_path(whole) : ws_git_url_parse(whole, error);
    if (url == NULL)
        return NULL;
    /* libgit2 takes any address for a path if there is a folder of that name. */
    if (url->host == NULL ? parent->host != NULL : g_file_test(url->address, G_FILE_TEST_EXISTS))
        return ws_fail_null(
            error, WS_ERROR_DENIED,
            "its URL is a path on this host, which a remote repository cannot name");
    if (url->host != NULL && !matches(PLAIN_PATTERN, url->address))
        return ws_fail_null(error, WS_ERROR_INVALID, "its URL does not name one host plainly");
    return g_steal_pointer(&url);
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
