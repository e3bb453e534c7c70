/* workspace exec, run and bisect */
#include <stdio.h>
#include <unistd.h>

#include "client/cli/commands.h"
#include "client/cli/print.h"
#include "client/cli/pump.h"
#include "common/session-wire.h"
#include "common/units.h"

#define MAX_JSON_OUTPUT (256 * 1024 * 1024)

static gboolean
parse(WsCli *cli, const GOptionEntry *own, WsSessionSpec *spec, GError **error)
{
    g_autofree char *timeout = NULL;
    const GOptionEntry shared[] = {
        {"user", 'u', 0, G_OPTION_ARG_FILENAME, &spec->user, "Run it as this user", "USER[:GROUP]"},
        {"cwd", 0, 0, G_OPTION_ARG_FILENAME, &spec->folder, "Run it in this folder", "PATH"},
        {"env", 'e', 0, G_OPTION_ARG_FILENAME_ARRAY, &spec->env,
         "Set a variable, or pass one of yours on", "NAME[=VALUE]"},
        {"timeout", 0, 0, G_OPTION_ARG_FILENAME, &timeout,
         "Then kill it with all that it started; its status is 124", "DURATION"},
        {0},
    };
    g_autofree GOptionEntry *options = ws_options_join(own, shared);
    if (!ws_cli_parse(cli, options, 1, 1, WS_REST_COMMAND, error))
        return FALSE;
    spec->argv = g_strdupv(cli->rest);
    if (spec->argv[0] == NULL)
        return ws_fail_usage(error, "the command is missing");
    if (timeout != NULL && !ws_duration_parse(timeout, &spec->timeout_ms, error))
        return ws_blame_flag("--timeout", error);
    if (spec->timeout_ms > WS_MAX_TIMEOUT_MS)
        return ws_fail_usage(error, "--timeout: it can be 24d at most");
    return ws_resolve_env_flags(spec->env, error);
}

static void
describe_terminal(WsSessionSpec *spec)
{
    if (spec->has_terminal && g_getenv("TERM") != NULL)
        spec->env = g_environ_setenv(spec->env, "TERM", g_getenv("TERM"), FALSE);
    ws_terminal_get_size(&spec->columns, &spec->rows);
}

static void
print_id(json_object *job)
{
    ws_print_member(job, "id");
}

static gboolean
detach(WsCli *cli, WsSessionSpec *spec, GError **error)
{
    describe_terminal(spec);
    g_autoptr(json_object) body = ws_session_command_to_json(spec);
    ws_json_set_string(body, "service", spec->service);
    ws_json_set_bool(body, "tty", spec->has_terminal);
    ws_json_set_int(body, "columns", spec->columns);
    ws_json_set_int(body, "rows", spec->rows);
    return ws_cli_print(cli, ws_cli_call_on(cli, "POST", cli->arguments[0], "/jobs", body, error),
                        print_id);
}

static gboolean
execute(WsCli *cli, WsSessionSpec *spec, GError **error)
{
    describe_terminal(spec);
    g_autoptr(GString) out = cli->wants_json ? g_string_new(NULL) : NULL;
    g_autoptr(GString) err = cli->wants_json ? g_string_new(NULL) : NULL;
    WsPlumbing plumbing = {
        {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, {NULL, out, err}, MAX_JSON_OUTPUT, TRUE};
    WsExit ending;
    if (!ws_pump_run(cli, cli->arguments[0], spec, &plumbing, &ending, error))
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

static GOptionEntry
terminal_option(WsSessionSpec *spec)
{
    return (GOptionEntry){
        "tty", 't', 0, G_OPTION_ARG_NONE, &spec->has_terminal, "Give it a terminal", NULL};
}

static GOptionEntry
service_option(WsSessionSpec *spec)
{
    return (GOptionEntry){
        "service", 0, 0, G_OPTION_ARG_FILENAME, &spec->service, "Run it in this Compose service",
        "SERVICE"};
}

gboolean
ws_command_exec(WsCli *cli, GError **error)
{
    g_auto(WsSessionSpec) spec = {.kind = WS_SESSION_PROGRAM};
    gboolean is_detached = FALSE;
    const GOptionEntry options[] = {
        terminal_option(&spec),
        service_option(&spec),
        {"detach", 'd', 0, G_OPTION_ARG_NONE, &is_detached, "Start it as a job, and print the id",
         NULL},
        {0},
    };
    return parse(cli, options, &spec, error) && (is_detached ? detach : execute)(cli, &spec, error);
}

gboolean
ws_command_run(WsCli *cli, GError **error)
{
    g_auto(WsSessionSpec) spec = {.kind = WS_SESSION_PROGRAM};
    const GOptionEntry options[] = {
        terminal_option(&spec), service_option(&spec), WS_FORCE_OPTION(&spec.is_forced), {0}};
    if (!parse(cli, options, &spec, error))
        return FALSE;
    spec.fork = ws_split_off_checkpoint(cli->arguments[0]);
    return execute(cli, &spec, error);
}

static void
print_bisection(json_object *bisection)
{
    g_autofree char *first = ws_print_field(bisection, "first_bad");
    g_autofree char *message = ws_print_label(bisection);
    g_autofree char *untested = ws_print_field(bisection, "untested");
    printf("The first bad checkpoint is %s%s%s\n", first, *message != '\0' ? ": " : "", message);
    if (*untested != '\0')
        printf("It may also be one that was skipped: %s\n", untested);
}

gboolean
ws_command_bisect(WsCli *cli, GError **error)
{
    g_autofree char *good = NULL;
    g_autofree char *bad = NULL;
    const GOptionEntry options[] = {
        {"good", 0, 0, G_OPTION_ARG_FILENAME, &good, "Where it passes; default: created", "CP"},
        {"bad", 0, 0, G_OPTION_ARG_FILENAME, &bad, "Where it fails; default: now", "CP"},
        {0},
    };
    g_auto(WsSessionSpec) spec = {0};
    if (!parse(cli, options, &spec, error))
        return FALSE;
    g_autofree char *first = good != NULL ? ws_anchor_checkpoint(good) : NULL;
    g_autofree char *last = bad != NULL ? ws_anchor_checkpoint(bad) : NULL;
    g_autoptr(json_object) body = ws_session_command_to_json(&spec);
    ws_json_set_string(body, "good", first);
    ws_json_set_string(body, "bad", last);
    return ws_cli_print(cli, ws_cli_call_on(cli, "POST", cli->arguments[0], "/bisect", body, error),
                        print_bisection);
}
