#include "common/order.h"

#include <string.h>

#include "common/error.h"

void
ws_order_free(WsOrder *order)
{
    g_free(order->source);
    g_free(order->ref);
    g_free(order->folder_name);
    g_free(order->config_path);
    g_free(order->config_text);
    g_free(order->image);
    g_strfreev(order->env);
    g_strfreev(order->egress);
    g_strfreev(order->secrets);
    g_free(order);
}

json_object *
ws_order_to_json(const WsOrder *order)
{
    json_object *object = json_object_new_object();
    ws_json_set_string(object, "source", order->source);
    ws_json_set_string(object, "ref", order->ref);
    ws_json_set_string(object, "folder_name", order->folder_name);
    ws_json_set_string(object, "config_path", order->config_path);
    ws_json_set_string(object, "config_text", order->config_text);
    ws_json_set_string(object, "image", order->image);
    if (order->env != NULL)
        ws_json_set_strv(object, "env", (const char *const *)order->env);
    ws_json_set_strv(object, "egress", (const char *const *)order->egress);
    ws_json_set_strv(object, "secrets", (const char *const *)order->secrets);
    ws_json_set_bool(object, "run_initialize", order->run_initialize);
    ws_json_set_int(object, "cpus", order->cpus);
    ws_json_set_int(object, "memory", (gint64)order->memory);
    ws_json_set_int(object, "disk", (gint64)order->disk);
    return object;
}

WsOrder *
ws_order_read(WsJsonReader *reader)
{
    WsOrder *order = g_new(WsOrder, 1);
    *order = (WsOrder){
        .source = ws_json_read_string(reader, "source"),
        .ref = ws_json_read_string(reader, "ref"),
        .folder_name = ws_json_read_string(reader, "folder_name"),
        .config_path = ws_json_read_string(reader, "config_path"),
        .config_text = ws_json_read_string(reader, "config_text"),
        .image = ws_json_read_string(reader, "image"),
        .env = ws_json_read_strv(reader, "env"),
        .egress = ws_json_read_strv(reader, "egress"),
        .secrets = ws_json_read_strv(reader, "secrets"),
        .run_initialize = ws_json_read_bool(reader, "run_initialize", FALSE),
        .cpus = ws_json_read_int(reader, "cpus", 0, G_MAXINT, 0),
        .memory = ws_json_read_int(reader, "memory", 0, G_MAXINT64, 0),
        .disk = ws_json_read_int(reader, "disk", 0, G_MAXINT64, 0),
    };
    return order;
}

gboolean
ws_name_check(const char *name, GError **error)
{
    gsize length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_");
    if (name[length] == '\0' && length <= WS_MAX_NAME_LENGTH && g_ascii_isalnum(name[0]))
        return TRUE;
    return ws_fail(error, WS_ERROR_INVALID,
                   "\"%.100s\" is not a valid workspace name: use up to %d lower-case letters, "
                   "digits, - and _, starting with a letter or digit",
                   name, WS_MAX_NAME_LENGTH);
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
