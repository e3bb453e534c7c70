#include "workspaced/egress/settings.h"

#include "common/error.h"
#include "workspaced/egress/groups.h"

void
ws_egress_settings_clear(WsEgressSettings *settings)
{
    g_strfreev(settings->setup);
    g_strfreev(settings->ceiling);
    g_clear_pointer(&settings->groups, g_hash_table_unref);
    g_clear_pointer(&settings->private_ranges, g_array_unref);
    g_clear_pointer(&settings->registries, g_ptr_array_unref);
    g_clear_pointer(&settings->proxy, g_uri_unref);
    g_free(settings->ca_file);
}

gboolean
ws_egress_settings_check_rules(const WsEgressSettings *settings, const char *key, GStrv texts,
                               GError **error)
{
    for (; texts != NULL && *texts != NULL; texts++) {
        if (!ws_groups_check(settings->groups, *texts, error)) {
            g_prefix_error(error, "\"%s\": ", key);
            return FALSE;
        }
    }
    return TRUE;
}

static gboolean
read_groups(WsEgressSettings *settings, json_object *object, GError **error)
{
    if (object == NULL)
        return TRUE;
    g_auto(WsJsonReader) reader = ws_json_reader(object);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    json_object_object_foreach(object, name, unused)
    {
        (void)unused;
        ws_json_require(&reader, name);
        g_hash_table_insert(settings->groups, g_strdup(name), ws_json_read_strv(&reader, name));
        g_autofree char *rule = g_strconcat("@", name, NULL);
        g_strv_builder_add(names, rule);
    }
    if (g_hash_table_contains(settings->groups, "public"))
        return ws_fail(error, WS_ERROR_INVALID, "\"groups\" cannot redefine @public");
    g_auto(GStrv) rules = g_strv_builder_end(names);
    return ws_json_reader_finish(&reader, error) &&
           ws_egress_settings_check_rules(settings, "groups", rules, error);
}

static gboolean
read_private(WsEgressSettings *settings, GStrv texts, GError **error)
{
    for (; texts != NULL && *texts != NULL; texts++) {
        WsCidr cidr;
        WsClosure closure;
        if (!ws_cidr_parse(*texts, &cidr, error)) {
            g_prefix_error(error, "\"private\": ");
            return FALSE;
        }
        gboolean is_within =
            ws_address_is_closed(&cidr.base, NULL, &closure) && cidr.bits >= closure.range.bits;
        if (is_within && !closure.can_open)
            return ws_fail(error, WS_ERROR_INVALID, "\"private\": %s is %s, which nothing opens",
                           *texts, closure.what);
        /* A single public address may be the host's own. */
        if (!is_within && cidr.bits < 128)
            return ws_fail(error, WS_ERROR_INVALID,
                           "\"private\": %s does not lie within one private range", *texts);
        g_array_append_val(settings->private_ranges, cidr);
    }
    return TRUE;
}

static gboolean
read_registries(WsEgressSettings *settings, GStrv texts, GError **error)
{
    for (; texts != NULL && *texts != NULL; texts++) {
        if (**texts == '@')
            return ws_fail(error, WS_ERROR_INVALID, "\"registries\" takes hosts, and %s is a group",
                           *texts);
        WsRule *rule = ws_rule_parse(*texts, error);
        if (rule == NULL) {
            g_prefix_error(error, "\"registries\": ");
            return FALSE;
        }
        g_ptr_array_add(settings->registries, rule);
    }
    return TRUE;
}

/* The URL is not quoted in the error, as it may hold a password. */
static gboolean
read_proxy(WsEgressSettings *settings, const char *url, GError **error)
{
    if (url == NULL)
        return TRUE;
    settings->proxy = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    return (settings->proxy != NULL && g_str_equal(g_uri_get_scheme(settings->proxy), "http") &&
            g_uri_get_host(settings->proxy) != NULL && g_uri_get_port(settings->proxy) > 0) ||
           ws_fail(error, WS_ERROR_INVALID, "\"proxy\" must be http://[USER:PASSWORD@]HOST:PORT");
}

gboolean
ws_egress_settings_read(WsJsonReader *section, WsEgressSettings *out_settings, GError **error)
{
    WsEgressSettings *settings = out_settings;
    *settings = (WsEgressSettings){
        .setup = ws_json_read_strv(section, "setup"),
        .ceiling = ws_json_read_strv(section, "ceiling"),
        .groups =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_strfreev),
        .private_ranges = g_array_new(FALSE, FALSE, sizeof(WsCidr)),
        .registries = ws_rules_new(),
        .proxy_resolves = ws_json_read_bool(section, "proxy_resolves", FALSE),
        .ca_file = ws_json_read_string(section, "ca"),
    };
    if (settings->setup == NULL)
        settings->setup = g_strdupv((char *[]){"@public", NULL});
    g_auto(GStrv) private = ws_json_read_strv(section, "private");
    g_auto(GStrv) registries = ws_json_read_strv(section, "registries");
    g_autofree char *proxy = ws_json_read_string(section, "proxy");
    if (settings->ca_file != NULL && !g_path_is_absolute(settings->ca_file))
        return ws_fail(error, WS_ERROR_INVALID, "\"ca\" must be an absolute path");
    return read_groups(settings, ws_json_read_member(section, "groups", json_type_object), error) &&
           ws_egress_settings_check_rules(settings, "setup", settings->setup, error) &&
           ws_egress_settings_check_rules(settings, "ceiling", settings->ceiling, error) &&
           read_private(settings, private, error) && read_registries(settings, registries, error) &&
           read_proxy(settings, proxy, error);
}
