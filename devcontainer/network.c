#include "devcontainer/network.h"

#include <string.h>

#define MAX_PORTS 256

static void
add_port(WsPlan *plan, guint64 number)
{
    g_autofree char *port = g_strdup_printf("%u", (guint)number);
    guint count = g_strv_length(plan->forward_ports);
    if (g_strv_contains((const char *const *)plan->forward_ports, port))
        return;
    plan->forward_ports = g_renew(char *, plan->forward_ports, count + 2);
    plan->forward_ports[count] = g_steal_pointer(&port);
    plan->forward_ports[count + 1] = NULL;
}

static gboolean
read_port(WsConfigReader *reader, const WsJsonc *item, GError **error)
{
    gboolean is_plain = ws_jsonc_is(item, json_type_int) || ws_jsonc_is(item, json_type_string);
    const char *text = is_plain ? json_object_get_string(item->value) : "";
    const char *colon = strrchr(text, ':');
    guint64 number = 0;
    if (!g_ascii_string_to_unsigned(colon != NULL ? colon + 1 : text, 10, 1, G_MAXUINT16, &number,
                                    NULL))
        return ws_fail_at(
            error, item->place,
            "each item of \"forwardPorts\" must be a port from 1 to 65535, or \"HOST:PORT\"");
    if (colon == NULL || g_str_has_prefix(text, "localhost:") ||
        g_str_has_prefix(text, "127.0.0.1:"))
        add_port(reader->plan, number);
    else
        ws_config_refuse(reader, item->place, "another host's port in \"forwardPorts\"",
                         "a workspace is one container");
    return TRUE;
}

gboolean
ws_config_read_forward_ports(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    if (node->children->len > MAX_PORTS)
        return ws_fail_at(error, node->place, "\"forwardPorts\" can have %d ports at most",
                          MAX_PORTS);
    for (guint i = 0; i < node->children->len; i++) {
        if (!read_port(reader, node->children->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}

/* The flag is quoted for a shell, since it will be pasted into one. */
static gboolean
read_requests(WsConfigReader *reader, const WsJsonc *list, const char *flag,
              const char *const *granted, GError **error)
{
    if (!ws_jsonc_is(list, json_type_array))
        return ws_fail_at(error, list->place, "\"%s\" must be an array of strings", list->key);
    for (guint i = 0; i < list->children->len; i++) {
        const WsJsonc *item = list->children->pdata[i];
        if (!ws_jsonc_is(item, json_type_string))
            return ws_fail_at(error, item->place, "each item of \"%s\" must be a string",
                              list->key);
        const char *request = ws_jsonc_text(item);
        if (granted != NULL && g_strv_contains(granted, request))
            continue;
        gboolean is_plain = g_regex_match_simple("^[\\w@][\\w.:/-]*\\z", request, G_REGEX_RAW, 0);
        g_autofree char *word = is_plain ? g_strdup(request) : g_shell_quote(request);
        ws_config_warn(reader, item->place, "this request is not granted; %s %s grants it", flag,
                       word);
    }
    return TRUE;
}

static gboolean
read_setting(WsConfigReader *reader, const WsJsonc *setting, GError **error)
{
    if (setting->value == NULL)
        return TRUE;
    if (g_str_equal(setting->key, "egress"))
        return read_requests(reader, setting, "--egress", reader->granted_egress, error);
    if (g_str_equal(setting->key, "secrets"))
        return read_requests(reader, setting, "--secret", reader->granted_secrets, error);
    g_autofree char *what = g_strdup_printf("\"customizations.workspaced.%s\"", setting->key);
    ws_config_refuse(reader, setting->key_place, what, "it takes only \"egress\" and \"secrets\"");
    return TRUE;
}

gboolean
ws_config_read_customizations(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    const WsJsonc *ours = ws_jsonc_member(node, "workspaced");
    if (ours == NULL || ws_jsonc_is_empty(ours))
        return TRUE;
    if (!ws_jsonc_is(ours, json_type_object))
        return ws_fail_at(error, ours->place, "\"customizations.workspaced\" must be an object");
    for (guint i = 0; i < ours->children->len; i++) {
        if (!read_setting(reader, ours->children->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}
