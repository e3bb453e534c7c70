/* workspace exec */
#include <unistd.h>

#include "client/cli/commands.h"
#include "client/cli/print.h"
#include "client/cli/pump.h"
#include "common/units.h"

#define MAX_JSON_OUTPUT (256 * 1024 * 1024)

static gboolean
parse(WsCli *cli, WsSessionSpec *spec, GError **error)
{
    g_autofree char *timeout = NULL;
    const GOptionEntry options[] = {
        {"tty", 't', 0, G_OPTION_ARG_NONE, &spec->has_terminal, "Give it a terminal", NULL},
        {"user", 'u', 0, G_OPTION_ARG_FILENAME, &spec->user, "Run it as this user", "USER[:GROUP]"},
        {"cwd", 0, 0, G_OPTION_ARG_FILENAME, &spec->folder, "Run it in this folder", "PATH"},
        {"env", 'e', 0, G_OPTION_ARG_FILENAME_ARRAY, &spec->env,
         "Set a variable, or pass one of yours on", "NAME[=VALUE]"},
        {"timeout", 0, 0, G_OPTION_ARG_FILENAME, &timeout,
         "Then kill it with all that it started, and exit with 124", "DURATION"},
        {0},
    };
    if (!ws_cli_parse(cli, options, 1, 1, WS_REST_COMMAND, error))
        return FALSE;
    spec->argv = g_strdupv(cli->rest);
    if (spec->argv[0] == NULL)
        return ws_fail_usage(error, "the command is missing");

    if (timeout != NULL && !ws_duration_parse(timeout, &spec->timeout_ms, error))
        return ws_blame_flag("--timeout", error);
    if (spec->timeout_ms > WS_MAX_TIMEOUT_MS)
        return ws_fail_usage(error, "--timeout: it can be 24d at most");
    if (!ws_resolve_env_flags(spec->env, error))
        return FALSE;
    if (spec->has_terminal && g_getenv("TERM") != NULL)
        spec->env = g_environ_setenv(spec->env, "TERM", g_getenv("TERM"), FALSE);
    ws_terminal_get_size(&spec->columns, &spec->rows);
    return TRUE;
}

gboolean
ws_command_exec(WsCli *cli, GError **error)
{
    g_auto(WsSessionSpec) spec = {.kind = WS_SESSION_PROGRAM};
    if (!parse(cli, &spec, error))
        return FALSE;
    g_autoptr(GString) out = cli->wants_json ? g_string_new(NULL) : NULL;
    g_autoptr(GString) err = cli->wants_json ? g_string_new(NULL) : NULL;
    WsPlumbing plumbing = {
        {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, {NULL, out, err}, MAX_JSON_OUTPUT, TRUE};
    WsExit ending;
    if (!ws_pump_run(cli, cli->arguments[0], &spec, &plumbing, &ending, error))
        return FALSE;

    cli->status = ending.status;
    if (ending.timed_out)
        ws_print_notice("workspace: ", "the command timed out, and was killed");
    if (!cli->wants_json)
        return TRUE;
    json_object *outcome = ws_describe_outcome(ending.status, out, err);
    ws_json_set_bool(outcome, "timed_out", ending.timed_out);
    return ws_cli_print(cli, outcome, NULL);
}
