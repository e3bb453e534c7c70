/* One run of the `workspace` command: its arguments, its daemon and its progress. */
#pragma once
#include "client/cli/meter.h"
#include "client/client.h"
#include "common/error.h"

enum {
    WS_EXIT_DONE = 0,
    WS_EXIT_FAILED = 1,
    WS_EXIT_USAGE = 2,
    WS_EXIT_DENIED = 3
};

typedef struct WsCli WsCli;

typedef struct {
    const char *name;
    const char *synopsis;
    const char *summary; /* NULL for a command that only programs run */
    const char *example;

    /* Sets *@error if it fails. An error in G_OPTION_ERROR is wrong usage. */
    gboolean (*run)(WsCli *cli, GError **error);
    int failure_status;
} WsCliCommand;

struct WsCli {
    const WsCliCommand *command;
    GStrv arguments; /* after parsing: those that are no options, up to "--" */
    GStrv rest;      /* those after "--" */
    gboolean wants_json;
    int status;         /* of a run that does not fail */
    int failure_status; /* of one that does; at first the command's */
    WsMeter *meter;
    char *named_server; /* by --server, or NULL */
    WsServer *server;   /* these two are NULL until they are asked for */
    WsClient *client;
};

#define ws_fail_usage(error, ...) (g_set_error(error, G_OPTION_ERROR, 0, __VA_ARGS__), FALSE)

/* What goes into WsCli.rest. */
typedef enum {
    WS_REST_NONE,    /* "--" only ends the options */
    WS_REST_PATHS,   /* what follows "--" */
    WS_REST_COMMAND, /* that, or else all from the second argument on */
} WsRest;

/* Reads @options (which may be NULL) and the common ones. --help prints and exits. Text options are
 * G_OPTION_ARG_FILENAME, which keeps their bytes. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_cli_parse(WsCli *cli, const GOptionEntry *options, guint min_arguments,
                      guint max_arguments, WsRest rest, GError **error);

/* The daemon that this command is for. Borrowed. */
const WsServer *ws_cli_server(WsCli *cli, GError **error);

/* Its client. The local daemon is started if none runs; a server is never replaced by that. */
WsClient *ws_cli_connect(WsCli *cli, GError **error);

/* As ws_client_call(), with progress on stderr. */
json_object *ws_cli_call(WsCli *cli, const char *method, const char *path, json_object *body,
                         GError **error);

/* The same for the route that is a workspace's path and then @suffix. */
json_object *ws_cli_call_on(WsCli *cli, const char *method, const char *name, const char *suffix,
                            json_object *body, GError **error);
char *ws_cli_workspace_path(const char *name, const char *suffix, GError **error);

/* The same for the route that is @prefix, then @item escaped, and then @suffix. */
json_object *ws_cli_call_item(WsCli *cli, const char *method, const char *prefix, const char *item,
                              const char *suffix, json_object *body, GError **error);

/* Whether the arguments are @action and @count more. */
gboolean ws_cli_is_action(const WsCli *cli, const char *action, guint count);

/* Prints @result as JSON, or else with @print, which may be NULL; and frees it. FALSE if it is
 * NULL, so that a command can end with `return ws_cli_print(cli, ws_cli_call(...), print)`. */
gboolean ws_cli_print(const WsCli *cli, json_object *result, void (*print)(json_object *result));

/* Makes *@error a mistake in the usage of @flag. Always FALSE. */
gboolean ws_blame_flag(const char *flag, GError **error);

/* Turns each bare NAME among the --env flags in @env, which may be NULL, into NAME=VALUE. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_resolve_env_flags(GStrv env, GError **error);

/* The checkpoint @name for the daemon, whose time zone may not be the caller's. */
char *ws_anchor_checkpoint(const char *name);

/* The same for --image, which may be NULL: the daemon has another current folder. */
char *ws_anchor_image(const char *image);

/* Asks a question of yes or no on the terminal. */
gboolean ws_ask(const char *question);

/* Reads a line from the terminal without showing it, or else all of stdin, less the end of its last
 * line. @what is its name in an error. */
char *ws_read_hidden(const char *prompt, const char *what, GError **error);

/* Cuts "@CP" off @argument, and gives CP as ws_anchor_checkpoint() does; "now" if there is none. */
char *ws_split_off_checkpoint(char *argument);

/* The options of @first, which may be NULL, and then those of @second. */
GOptionEntry *ws_options_join(const GOptionEntry *first, const GOptionEntry *second);

#define WS_FORCE_OPTION(flag)                                                                      \
    {                                                                                              \
        "force", 0, 0, G_OPTION_ARG_NONE, flag, "Use a checkpoint that is poisoned", NULL          \
    }
