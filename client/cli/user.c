/* workspace user, share and unshare */
#include "client/cli/commands.h"
#include "client/cli/print.h"
#include "common/names.h"
#include "common/units.h"

#define NO_QUOTA (-1)

static const struct {
    const char *key;
    gboolean is_size;
} quotas[] = {{"workspaces", FALSE}, {"cpus", FALSE}, {"memory", TRUE}, {"disk", TRUE}};

typedef struct {
    gboolean is_admin;
    gboolean is_not_admin;
    char *quotas[G_N_ELEMENTS(quotas)];
} Flags;

static void
flags_clear(Flags *flags)
{
    for (gsize i = 0; i < G_N_ELEMENTS(quotas); i++)
        g_free(flags->quotas[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flags, flags_clear)

static char *
format_amount(json_object *amount, gboolean is_size)
{
    gint64 number = json_object_get_int64(amount);
    return is_size ? g_format_size_full(number, G_FORMAT_SIZE_IEC_UNITS)
                   : g_strdup_printf("%" G_GINT64_FORMAT, number);
}

static char *
format_gauge(json_object *gauge, gboolean is_size)
{
    json_object *limit = json_object_object_get(gauge, "limit");
    g_autofree char *used = format_amount(json_object_object_get(gauge, "used"), is_size);
    g_autofree char *most = format_amount(limit, is_size);
    return g_strconcat(used, limit != NULL ? " of " : NULL, most, NULL);
}

static const char *
role_of(json_object *user)
{
    if (json_object_get_boolean(json_object_object_get(user, "disabled")))
        return "disabled";
    return json_object_get_boolean(json_object_object_get(user, "admin")) ? "admin" : "user";
}

static void
print_users(json_object *users)
{
    WsTable *table = ws_table_new(2 + G_N_ELEMENTS(quotas));
    ws_table_add(table, NULL, (const char *[]){"name", "role", NULL});
    for (gsize i = 0; i < G_N_ELEMENTS(quotas); i++)
        ws_table_add(table, NULL, (const char *[]){quotas[i].key, NULL});
    for (gsize row = 0; row < json_object_array_length(users); row++) {
        json_object *user = json_object_array_get_idx(users, row);
        ws_table_take(table, ws_print_field(user, "name"));
        ws_table_take(table, g_strdup(role_of(user)));
        for (gsize i = 0; i < G_N_ELEMENTS(quotas); i++)
            ws_table_take(table, format_gauge(json_object_object_get(user, quotas[i].key),
                                              quotas[i].is_size));
    }
    ws_table_print(table);
}

static gboolean
add_quota(json_object *body, const char *key, gboolean is_size, const char *text, GError **error)
{
    guint64 amount = 0;
    gboolean is_off = g_str_equal(text, "off");
    /* A bare number would be bytes, which nobody means. */
    if (!is_off && !g_str_equal(text, "0") &&
        !(is_size ? ws_size_parse(text, &amount, NULL) && amount >= 1 << 20
                  : g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT, &amount, NULL)))
        return ws_fail_usage(error, "--%s: \"%s\" is not %s, or off", key, text,
                             is_size ? "a size such as 16G" : "a whole number");
    ws_json_set_int(body, key, is_off ? NO_QUOTA : (gint64)amount);
    return TRUE;
}

static json_object *
describe_changes(const Flags *flags, GError **error)
{
    g_autoptr(json_object) body = json_object_new_object();
    if (flags->is_admin && flags->is_not_admin && !ws_fail_usage(error, "choose --admin or not"))
        return NULL;
    if (flags->is_admin || flags->is_not_admin)
        ws_json_set_bool(body, "admin", flags->is_admin);
    for (gsize i = 0; i < G_N_ELEMENTS(quotas); i++) {
        if (flags->quotas[i] != NULL &&
            !add_quota(body, quotas[i].key, quotas[i].is_size, flags->quotas[i], error))
            return NULL;
    }
    return g_steal_pointer(&body);
}

static gboolean
change(WsCli *cli, const char *method, const char *suffix, json_object *body, GError **error)
{
    const char *user = cli->arguments[1];
    return ws_user_name_check(user, error) &&
           ws_cli_print(cli, ws_cli_call_item(cli, method, "/v1/users/", user, suffix, body, error),
                        NULL);
}

static gboolean
act(WsCli *cli, json_object *changes, GError **error)
{
    gboolean has_changes = json_object_object_length(changes) > 0;
    if (ws_cli_is_action(cli, "add", 1)) {
        ws_json_set_string(changes, "name", cli->arguments[1]);
        return ws_cli_print(cli, ws_cli_call(cli, "POST", "/v1/users", changes, error), NULL);
    }
    if (ws_cli_is_action(cli, "update", 1) != has_changes)
        return ws_fail_usage(error, "`update` needs an option, and only it and `add` take any");
    if (has_changes)
        return change(cli, "POST", "/update", changes, error);
    if (ws_cli_is_action(cli, "list", 0))
        return ws_cli_print(cli, ws_cli_call(cli, "GET", "/v1/users", NULL, error), print_users);
    if (ws_cli_is_action(cli, "disable", 1))
        return change(cli, "POST", "/disable", NULL, error);
    if (ws_cli_is_action(cli, "enable", 1))
        return change(cli, "POST", "/enable", NULL, error);
    return ws_cli_is_action(cli, "remove", 1) ? change(cli, "DELETE", "", NULL, error)
                                              : ws_fail_usage(error, "that is none of its forms");
}

gboolean
ws_command_user(WsCli *cli, GError **error)
{
    g_auto(Flags) flags = {0};
    const GOptionEntry options[] = {
        {"admin", 0, 0, G_OPTION_ARG_NONE, &flags.is_admin,
         "May manage users, and use every workspace", NULL},
        {"no-admin", 0, 0, G_OPTION_ARG_NONE, &flags.is_not_admin, "May no longer", NULL},
        {"workspaces", 0, 0, G_OPTION_ARG_FILENAME, &flags.quotas[0],
         "The most workspaces that they may own", "N|off"},
        {"cpus", 0, 0, G_OPTION_ARG_FILENAME, &flags.quotas[1],
         "The most CPUs for all their running VMs", "N|off"},
        {"memory", 0, 0, G_OPTION_ARG_FILENAME, &flags.quotas[2],
         "The most memory for all their running VMs", "SIZE|off"},
        {"disk", 0, 0, G_OPTION_ARG_FILENAME, &flags.quotas[3],
         "The most for the disks of all their workspaces", "SIZE|off"},
        {0},
    };
    g_autoptr(json_object) changes = ws_cli_parse(cli, options, 1, 2, WS_REST_NONE, error)
                                         ? describe_changes(&flags, error)
                                         : NULL;
    return changes != NULL && act(cli, changes, error);
}

gboolean
ws_command_share(WsCli *cli, GError **error)
{
    if (!ws_cli_parse(cli, NULL, 2, 2, WS_REST_NONE, error) ||
        !ws_user_name_check(cli->arguments[1], error))
        return FALSE;
    const char *method = g_str_equal(cli->command->name, "share") ? "PUT" : "DELETE";
    g_autofree char *suffix = g_strconcat("/shares/", cli->arguments[1], NULL);
    return ws_cli_print(cli, ws_cli_call_on(cli, method, cli->arguments[0], suffix, NULL, error),
                        NULL);
}
