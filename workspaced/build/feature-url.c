#include "workspaced/build/feature-url.h"

#include <gio/gio.h>

#include "common/error.h"

#define PLAIN_PATH "\\A(/[A-Za-z0-9_.-]+)*/devcontainer-feature-[A-Za-z0-9_-]+\\.tgz\\z"

static gboolean
is_loopback_address(const char *text)
{
    g_autoptr(GInetAddress) address = g_inet_address_new_from_string(text);
    return address != NULL && g_inet_address_get_is_loopback(address);
}

static const char *
host_of(GUri *url)
{
    return g_uri_get_host(url) != NULL ? g_uri_get_host(url) : "";
}

gboolean
ws_feature_url_is_loopback(GUri *url)
{
    return g_ascii_strcasecmp(host_of(url), "localhost") == 0 || is_loopback_address(host_of(url));
}

static gboolean
is_https(GUri *url)
{
    return g_str_equal(g_uri_get_scheme(url), "https");
}

static guint16
port_of(GUri *url)
{
    return g_uri_get_port(url) > 0 ? g_uri_get_port(url) : is_https(url) ? 443 : 80;
}

/* A registry on loopback is asked only for /v2/.../manifests/... In the same way the host's other
 * services get no request that could mean anything else to them. */
static gboolean
check_loopback(GUri *url, GUri *first, GError **error)
{
    if (g_ascii_strcasecmp(host_of(url), host_of(first)) != 0 || port_of(url) != port_of(first))
        return ws_fail(error, WS_ERROR_DENIED,
                       "it redirects to the host's loopback, which only a config can name");
    if (g_uri_get_query(url) != NULL ||
        !g_regex_match_simple(PLAIN_PATH, g_uri_get_path(url), G_REGEX_RAW, 0))
        return ws_fail(error, WS_ERROR_DENIED,
                       "on the host's loopback, a URL must be a plain path that ends in "
                       "/devcontainer-feature-ID.tgz");
    return TRUE;
}

gboolean
ws_feature_url_check(GUri *url, GUri *first, GError **error)
{
    gboolean is_loopback = ws_feature_url_is_loopback(url);
    if (*host_of(url) == '\0' ||
        !(is_https(url) || (is_loopback && g_str_equal(g_uri_get_scheme(url), "http"))))
        return ws_fail(error, WS_ERROR_DENIED, "%s not https, which all but loopback must be",
                       url == first ? "its URL is" : "it redirects to a URL that is");
    return !is_loopback || check_loopback(url, first, error);
}

gboolean
ws_feature_url_check_address(GUri *url, const WsAddress *address, const WsPolicy *policy,
                             const GArray *own, GError **error)
{
    if (ws_feature_url_is_loopback(url)) {
        g_autofree char *text = ws_address_format(address);
        return is_loopback_address(text) ||
               ws_fail(error, WS_ERROR_DENIED, "%s is not this host's loopback", host_of(url));
    }
    return ws_feature_url_check_opened(url, address, policy, own, error);
}

gboolean
ws_feature_url_check_opened(GUri *url, const WsAddress *address, const WsPolicy *policy,
                            const GArray *own, GError **error)
{
    WsClosure closure;
    if (!ws_address_is_closed(address, own, &closure))
        return TRUE;
    if (!closure.can_open)
        return ws_fail(error, WS_ERROR_DENIED, "%s leads to %s, which nothing opens", host_of(url),
                       closure.what);

    /* What the operator has opened to the set-up, the Feature's own script could reach anyway. */
    g_autoptr(WsTarget) target = ws_target_new(host_of(url), port_of(url), error);
    if (target == NULL)
        return FALSE;
    g_auto(WsRuling) ruling = ws_policy_judge(policy, target, own);
    g_auto(WsRuling) bar = ws_policy_judge_address(policy, target, address, own);
    return (ruling.rule != NULL && bar.reason == NULL && !ws_target_is_host(target)) ||
           ws_fail(error, WS_ERROR_DENIED,
                   "%s leads to %s; to allow that, open it with egress.private in config.json, and "
                   "name the host in egress.setup",
                   host_of(url), closure.what);
}
