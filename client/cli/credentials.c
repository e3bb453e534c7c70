/* workspace key and token */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/commands.h"
#include "client/cli/print.h"
#include "common/fd.h"
#include "common/ssh-key.h"

#define MAX_KEY_FILE (64 * 1024)

/* The two forms that keys and tokens share. */
static gboolean
list_or_withdraw(WsCli *cli, const char *route, const char *withdrawal, const char *user,
                 void (*print)(json_object *), GError **error)
{
    g_autoptr(GString) query = g_string_new(NULL);
    if (user != NULL)
        ws_query_add(query, "user", user);
    if (ws_cli_is_action(cli, "list", 0))
        return ws_cli_print(cli, ws_cli_call_item(cli, "GET", route, "", query->str, NULL, error),
                            print);
    if (!ws_cli_is_action(cli, withdrawal, 1))
        return ws_fail_usage(error, "that is none of its forms");
    g_autofree char *prefix = g_strconcat(route, "/", NULL);
    return ws_cli_print(
        cli, ws_cli_call_item(cli, "DELETE", prefix, cli->arguments[1], query->str, NULL, error),
        NULL);
}

static void
print_keys(json_object *keys)
{
    ws_print_rows(keys, (const char *[]){"fingerprint", "user", "created", "comment", NULL});
}

static void
print_fingerprint(json_object *key)
{
    ws_print_member(key, "fingerprint");
}

/* It is checked here, so that a private key is never sent. */
static char *
read_key(const char *path, GError **error)
{
    gboolean is_stdin = path == NULL || g_str_equal(path, "-");
    ws_autofd int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    g_autofree char *text = g_malloc0(MAX_KEY_FILE + 1);
    if (fd < 0 || ws_fd_read_all(fd, text, MAX_KEY_FILE) < 0)
        return ws_fail_errno_null(error, "cannot read %s", is_stdin ? "stdin" : path);
    if (strstr(text, "PRIVATE KEY-----") != NULL)
        return ws_fail_null(error, WS_ERROR_INVALID, "that is a private key; give its .pub file");
    g_autofree char *plain = ws_ssh_key_normalise(g_strstrip(text), error);
    return plain != NULL ? g_steal_pointer(&text) : NULL;
}

static gboolean
add_key(WsCli *cli, const char *user, GError **error)
{
    if (cli->arguments[1] == NULL && isatty(STDIN_FILENO))
        return ws_fail_usage(error, "give a .pub file, or its line on stdin");
    g_autofree char *key = read_key(cli->arguments[1], error);
    g_autoptr(json_object) body = json_object_new_object();
    ws_json_set_string(body, "key", key);
    ws_json_set_string(body, "user", user);
    return key != NULL &&
           ws_cli_print(cli, ws_cli_call(cli, "POST", "/v1/keys", body, error), print_fingerprint);
}

gboolean
ws_command_key(WsCli *cli, GError **error)
{
    g_autofree char *user = NULL;
    const GOptionEntry options[] = {
        {"user", 0, 0, G_OPTION_ARG_FILENAME, &user, "For an admin: whose key it is", "USER"},
        {0},
    };
    if (!ws_cli_parse(cli, options, 1, 2, WS_REST_NONE, error))
        return FALSE;
    return g_str_equal(cli->arguments[0], "add")
               ? add_key(cli, user, error)
               : list_or_withdraw(cli, "/v1/keys", "remove", user, print_keys, error);
}

static void
print_tokens(json_object *tokens)
{
    ws_print_rows(tokens, (const char *[]){"id", "user", "workspace", "expires", "comment", NULL});
}

static void
print_secret(json_object *token)
{
    ws_print_member(token, "token");
}

gboolean
ws_command_token(WsCli *cli, GError **error)
{
    g_autofree char *user = NULL;
    g_autofree char *workspace = NULL;
    g_autofree char *life = NULL;
    g_autofree char *comment = NULL;
    const GOptionEntry options[] = {
        {"user", 0, 0, G_OPTION_ARG_FILENAME, &user, "For an admin: whose token it is", "USER"},
        {"workspace", 0, 0, G_OPTION_ARG_FILENAME, &workspace,
         "For create: it can use this workspace, and do nothing else", "NAME"},
        {"expires", 0, 0, G_OPTION_ARG_FILENAME, &life, "For create: when it does; default 90d",
         "DURATION|never"},
        {"comment", 0, 0, G_OPTION_ARG_FILENAME, &comment, "For create: what it is for", "TEXT"},
        {0},
    };
    if (!ws_cli_parse(cli, options, 1, 2, WS_REST_NONE, error))
        return FALSE;
    if (!ws_cli_is_action(cli, "create", 0))
        return workspace != NULL || life != NULL || comment != NULL
                   ? ws_fail_usage(error, "only `create` takes that option, and it has no argument")
                   : list_or_withdraw(cli, "/v1/tokens", "revoke", user, print_tokens, error);
    g_autoptr(json_object) body = json_object_new_object();
    ws_json_set_string(body, "user", user);
    ws_json_set_string(body, "workspace", workspace);
    ws_json_set_string(body, "expires", life);
    ws_json_set_string(body, "comment", comment);
    return ws_cli_print(cli, ws_cli_call(cli, "POST", "/v1/tokens", body, error), print_secret);
}
