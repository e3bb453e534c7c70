#include "workspaced/egress/rule.h"

#include <string.h>

#include "common/error.h"

#define MAX_NAME 253
#define MAX_LABEL 63

static gboolean
is_label(const char *label)
{
    gsize length = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");
    return length > 0 && length <= MAX_LABEL && label[length] == '\0' && label[0] != '-';
}

/* NULL unless @text is a host name. One that ends in a number would be read as an address. */
static char *
normalise_name(const char *text)
{
    g_autofree char *name =
        g_ascii_strdown(text, (gssize)strlen(text) - g_str_has_suffix(text, "."));
    g_auto(GStrv) labels = g_strsplit(name, ".", -1);
    for (GStrv label = labels; *label != NULL; label++) {
        if (!is_label(*label) || (label[1] == NULL && g_ascii_isdigit(**label)))
            return NULL;
    }
    return *name != '\0' && strlen(name) <= MAX_NAME ? g_steal_pointer(&name) : NULL;
}

/* *@out_port is the text after the host, or NULL. An IPv6 address has a port only in brackets. */
static char *
split_port(const char *text, const char **out_port)
{
    const char *bracket = text[0] == '[' ? strchr(text, ']') : NULL;
    if (bracket != NULL && (bracket[1] == '\0' || bracket[1] == ':')) {
        *out_port = bracket[1] == ':' ? bracket + 2 : NULL;
        return g_strndup(text + 1, bracket - text - 1);
    }
    const char *colon = strchr(text, ':');
    *out_port = colon != NULL && strchr(colon + 1, ':') == NULL ? colon + 1 : NULL;
    return *out_port != NULL ? g_strndup(text, colon - text) : g_strdup(text);
}

static char *
join_port(const char *host, int port)
{
    g_autofree char *number = port == WS_PORTS_ALL ? g_strdup("*") : g_strdup_printf("%d", port);
    if (port == WS_PORTS_WEB)
        return g_strdup(host);
    return g_strdup_printf(strchr(host, ':') != NULL ? "[%s]:%s" : "%s:%s", host, number);
}

/* 0 if it is none. */
static guint16
parse_port(const char *text)
{
    guint64 port = 0;
    return text != NULL && g_ascii_string_to_unsigned(text, 10, 1, G_MAXUINT16, &port, NULL) ? port
                                                                                             : 0;
}

WsTarget *
ws_target_new(const char *host, guint16 port, GError **error)
{
    g_autoptr(WsTarget) target = g_new0(WsTarget, 1);
    target->port = port;
    target->is_address = ws_address_parse(host, &target->address);
    target->host = target->is_address ? ws_address_format(&target->address) : normalise_name(host);
    if (target->host == NULL)
        return ws_fail_null(error, WS_ERROR_INVALID, "\"%.100s\" is no host name or address", host);
    if (port == 0)
        return ws_fail_null(error, WS_ERROR_INVALID, "give HOST:PORT, with a port from 1 to 65535");
    return g_steal_pointer(&target);
}

WsTarget *
ws_target_parse(const char *text, GError **error)
{
    const char *port = NULL;
    g_autofree char *host = split_port(text, &port);
    return ws_target_new(host, parse_port(port), error);
}

char *
ws_target_format(const WsTarget *target)
{
    return join_port(target->host, target->port);
}

gboolean
ws_target_is_named(const WsTarget *target, const char *text)
{
    const char *port = NULL;
    g_autofree char *host = split_port(text, &port);
    g_autofree char *name = normalise_name(host);
    return g_strcmp0(name, target->host) == 0 && (port == NULL || parse_port(port) == target->port);
}

gboolean
ws_target_is_host(const WsTarget *target)
{
    return g_str_equal(target->host, WS_HOST_NAME);
}

void
ws_target_free(WsTarget *target)
{
    g_free(target->host);
    g_free(target);
}

static gboolean
read_group(WsRule *rule, const char *name, GError **error)
{
    rule->kind = g_str_equal(name, "public") ? WS_RULE_PUBLIC : WS_RULE_GROUP;
    rule->name = g_strdup(name);
    if (!is_label(name))
        return ws_fail(error, WS_ERROR_INVALID,
                       "a group's name has lower-case letters, digits, - and _");
    return rule->kind == WS_RULE_PUBLIC || rule->port == WS_PORTS_WEB ||
           ws_fail(error, WS_ERROR_INVALID, "of the groups, only @public takes a port");
}

static gboolean
read_name(WsRule *rule, const char *host, GError **error)
{
    rule->kind = g_str_has_prefix(host, "*.") ? WS_RULE_DOMAIN : WS_RULE_NAME;
    rule->name = normalise_name(host + (rule->kind == WS_RULE_DOMAIN ? 2 : 0));
    if (rule->name == NULL && strchr(host, '*') != NULL)
        return ws_fail(error, WS_ERROR_INVALID,
                       "* can only start a name, as in *.example.test; for all hosts use @public");
    if (rule->name == NULL)
        return ws_fail(error, WS_ERROR_INVALID,
                       "it is no host name (in ASCII), address, range or @group");
    gboolean is_ours = g_str_equal(rule->name, "workspaced.internal") ||
                       g_str_has_suffix(rule->name, ".workspaced.internal");
    if (is_ours &&
        (rule->kind != WS_RULE_NAME || !g_str_equal(rule->name, WS_HOST_NAME) || rule->port <= 0))
        return ws_fail(error, WS_ERROR_INVALID,
                       "the host is reached only as " WS_HOST_NAME ":PORT");
    return TRUE;
}

static gboolean
read_rule(WsRule *rule, const char *text, GError **error)
{
    if (strstr(text, "://") != NULL)
        return ws_fail(error, WS_ERROR_INVALID, "give the host alone, not a URL");
    const char *port = NULL;
    g_autofree char *host = split_port(text, &port);
    rule->port = g_strcmp0(port, "*") == 0 ? WS_PORTS_ALL : parse_port(port);
    if (port != NULL && rule->port == 0)
        return ws_fail(error, WS_ERROR_INVALID, "the port must be from 1 to 65535, or *");

    if (host[0] == '@')
        return read_group(rule, host + 1, error);
    if (*host == '\0' || (strchr(host, ':') == NULL && host[strspn(host, "0123456789./")] != '\0'))
        return read_name(rule, host, error);
    rule->kind = WS_RULE_RANGE;
    return ws_cidr_parse(host, &rule->range, error);
}

WsRule *
ws_rule_parse(const char *text, GError **error)
{
    static const char *const prefixes[] = {[WS_RULE_NAME] = "",
                                           [WS_RULE_DOMAIN] = "*.",
                                           [WS_RULE_PUBLIC] = "@",
                                           [WS_RULE_GROUP] = "@"};
    g_autoptr(WsRule) rule = g_new0(WsRule, 1);
    if (!read_rule(rule, text, error)) {
        g_prefix_error(error, "the rule \"%.100s\": ", text);
        return NULL;
    }
    g_autofree char *host = rule->kind == WS_RULE_RANGE
                                ? ws_cidr_format(&rule->range)
                                : g_strconcat(prefixes[rule->kind], rule->name, NULL);
    rule->text = join_port(host, rule->port);
    rule->origin = g_strdup(rule->text);
    return g_steal_pointer(&rule);
}

void
ws_rule_free(WsRule *rule)
{
    g_free(rule->name);
    g_free(rule->text);
    g_free(rule->origin);
    g_free(rule);
}

GPtrArray *
ws_rules_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)ws_rule_free);
}

static gboolean
matches_host(const WsRule *rule, const WsTarget *target)
{
    if (rule->kind == WS_RULE_NAME)
        return g_str_equal(rule->name, target->host);
    if (ws_target_is_host(target))
        return FALSE;
    if (rule->kind == WS_RULE_DOMAIN) {
        gssize rest = (gssize)strlen(target->host) - (gssize)strlen(rule->name);
        return rest > 1 && target->host[rest - 1] == '.' &&
               g_str_equal(target->host + rest, rule->name);
    }
    if (rule->kind == WS_RULE_RANGE)
        return target->is_address && ws_cidr_contains(&rule->range, &target->address);
    return rule->kind == WS_RULE_PUBLIC;
}

const WsRule *
ws_rules_match(const GPtrArray *rules, const WsTarget *target)
{
    const WsRule *public = NULL;
    for (guint i = 0; i < rules->len; i++) {
        const WsRule *rule = rules->pdata[i];
        gboolean has_port = rule->port == WS_PORTS_WEB
                                ? target->port == 80 || target->port == 443
                                : rule->port == WS_PORTS_ALL || rule->port == target->port;
        if (!has_port || !matches_host(rule, target))
            continue;
        if (rule->kind != WS_RULE_PUBLIC)
            return rule;
        public = public != NULL ? public : rule;
    }
    return public;
}
