#include "devcontainer/network.h"

#include <arpa/inet.h>
#include <string.h>

#include "devcontainer/environment.h"
#include "devcontainer/lists.h"
#include "devcontainer/names.h"

static gboolean
parse_port(const char *text, guint *out_port)
{
    guint64 number = 0;
    gboolean is_port = g_ascii_string_to_unsigned(text, 10, 1, G_MAXUINT16, &number, NULL);
    *out_port = (guint)number;
    return is_port;
}

/* Cuts off what follows the last colon of *@text. With no colon that is all, and *@text is NULL. */
static char *
cut_last(char **text)
{
    char *colon = strrchr(*text, ':');
    if (colon == NULL)
        return g_steal_pointer(text);
    *colon = '\0';
    return colon + 1;
}

/* Empty for what is neither a number nor a string. */
static char *
read_port_text(WsConfigReader *reader, const WsJsonc *item, GError **error)
{
    gboolean is_plain = ws_jsonc_is(item, json_type_int) || ws_jsonc_is(item, json_type_string);
    return ws_config_expand(reader, item->place,
                            is_plain ? json_object_get_string(item->value) : "", error);
}

static gboolean
read_forward_port(WsConfigReader *reader, const WsJsonc *item, GError **error)
{
    g_autofree char *text = read_port_text(reader, item, error);
    if (text == NULL)
        return FALSE;
    if (reader->expansion.has_gap) {
        ws_config_warn_of_gap(reader, item->place, "this port");
        return TRUE;
    }
    char *host = text;
    guint port = 0;
    if (!parse_port(cut_last(&host), &port))
        return ws_fail_at(
            error, item->place,
            "each item of \"forwardPorts\" must be a port from 1 to 65535, or \"HOST:PORT\"");

    WsPlan *plan = reader->plan;
    const char *own = plan->compose != NULL ? plan->compose->service : "localhost";
    if (host == NULL || WS_IS_ONE_OF(host, "localhost", "127.0.0.1", own))
        ws_plan_forward(plan, NULL, port);
    else if (plan->compose != NULL && ws_is_service_name(host))
        ws_plan_forward(plan, host, port);
    else
        ws_config_warn(reader, item->place,
                       "this port was skipped, as \"%.200s\" is no service of a Compose project",
                       host);
    return TRUE;
}

static gboolean
check_count(const WsJsonc *node, GError **error)
{
    return node->children->len <= WS_PLAN_MAX_PORTS ||
           ws_fail_at(error, node->place, "\"%s\" can have %d ports at most", node->key,
                      WS_PLAN_MAX_PORTS);
}

gboolean
ws_config_read_forward_ports(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    if (!check_count(node, error))
        return FALSE;
    for (guint i = 0; i < node->children->len; i++) {
        if (!read_forward_port(reader, node->children->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}

typedef struct {
    guint first;
    guint last;
} Range;

static gboolean
parse_range(char *text, Range *range)
{
    const char *first = strsep(&text, "-");
    return parse_port(first, &range->first) &&
           parse_port(text != NULL ? text : first, &range->last) && range->first <= range->last;
}

/* [[ADDRESS:][OUTER]:]INNER[/PROTOCOL]. A forward listens on loopback, whatever the address. */
gboolean
ws_config_add_published(WsConfigReader *reader, WsPlace place, const char *text, GError **error)
{
    g_autofree char *copy = g_strdup(text);
    char *protocol = copy;
    char *ports = strsep(&protocol, "/");
    Range inner = {0};
    gboolean is_valid = parse_range(cut_last(&ports), &inner);
    Range outer = inner;
    char *outer_text = ports != NULL ? cut_last(&ports) : NULL;
    if (is_valid && outer_text != NULL && !WS_IS_ONE_OF(outer_text, "", "0"))
        is_valid = parse_range(outer_text, &outer);
    guint span = inner.last - inner.first;
    if (!is_valid || (span > 0 && span != outer.last - outer.first))
        return ws_fail_at(error, place,
                          "a port to publish must be PORT or [ADDRESS:]OUTER:INNER, with ports "
                          "from 1 to 65535, not \"%.200s\"",
                          text);

    if (protocol != NULL && g_ascii_strcasecmp(protocol, "tcp") != 0) {
        ws_config_warn(reader, place, "%.200s was skipped, as only TCP is forwarded", text);
        return TRUE;
    }
    for (guint i = 0; i <= MIN(span, WS_PLAN_MAX_PORTS); i++)
        ws_plan_publish(reader->plan, outer.first + i, NULL, inner.first + i);
    return TRUE;
}

gboolean
ws_config_read_app_ports(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    if (!check_count(node, error))
        return FALSE;
    for (guint i = 0; i < ws_jsonc_count(node); i++) {
        const WsJsonc *item = ws_jsonc_item(node, i);
        g_autofree char *text = read_port_text(reader, item, error);
        if (text == NULL)
            return FALSE;
        if (reader->expansion.has_gap)
            ws_config_warn_of_gap(reader, item->place, "this port");
        else if (!ws_config_add_published(reader, item->place, text, error))
            return FALSE;
    }
    return TRUE;
}

/* NAME:ADDRESS or NAME=ADDRESS */
gboolean
ws_config_add_host(WsConfigReader *reader, WsPlace place, const char *text, GError **error)
{
    g_autofree char *name = g_ascii_strdown(text, -1);
    char *rest = name;
    strsep(&rest, ":=");
    const char *address = g_strcmp0(rest, "host-gateway") == 0 ? WS_HOST_GATEWAY : rest;
    if (address == NULL || !ws_is_service_name(name))
        return ws_fail_at(error, place, "--add-host takes NAME:ADDRESS, not \"%.200s\"", text);
    struct in_addr parsed;
    if (inet_pton(AF_INET, address, &parsed) != 1) {
        ws_config_warn(reader, place, "--add-host %.200s was skipped, as it has no IPv4 address",
                       text);
        return TRUE;
    }
    g_autofree char *entry = g_strconcat(name, "=", address, NULL);
    ws_env_put(&reader->plan->hosts, entry);
    return TRUE;
}
