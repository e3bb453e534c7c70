/* workspace cp */
#include <string.h>
#include <unistd.h>

#include "client/cli/commands.h"
#include "client/cli/copier.h"
#include "client/cli/pump.h"
#include "common/order.h"

#define MAX_COMPLAINT (64 * 1024)

/* The workspace that @place names, or NULL if it is a local path. "./a:b" is one. */
static char *
split_place(const char *place, gboolean may_have_owner, const char **out_path)
{
    const char *colon = strchr(place, ':');
    g_autofree char *name = colon != NULL ? g_strndup(place, colon - place) : NULL;
    gboolean is_remote =
        name != NULL && (may_have_owner ? ws_reference_check : ws_name_check)(name, NULL);
    *out_path = !is_remote ? place : colon[1] != '\0' ? colon + 1 : ".";
    return is_remote ? g_steal_pointer(&name) : NULL;
}

/* It comes from the command line, so the guest cannot choose where its copy lands. */
static char *
name_of_copy(const char *source)
{
    g_autofree char *name = g_path_get_basename(source);
    return g_strdup(g_str_equal(name, "..") || g_str_equal(name, "/") ? "." : name);
}

static gboolean
copy(WsCli *cli, const char *workspace, const WsSessionSpec *spec, WsCopier *copier, GError **error)
{
    if (copier == NULL)
        return FALSE;
    g_autoptr(GString) said = g_string_new(NULL);
    gboolean is_upload = spec->kind == WS_SESSION_UNPACK;
    int fd = ws_copier_fd(copier);
    WsPlumbing plumbing = {
        {is_upload ? fd : -1, fd, -1}, {NULL, is_upload ? said : NULL, said}, MAX_COMPLAINT, FALSE};
    GError *failure = NULL;
    WsExit ending;
    if (ws_pump_run(cli, workspace, spec, &plumbing, &ending, &failure) && ending.status != 0)
        ws_error_set(&failure, WS_ERROR_FAILED, "in %s: %s", workspace,
                     said->len > 0 ? g_strchomp(said->str) : "the copy was cut short");
    return ws_copier_finish(copier, failure, error);
}

gboolean
ws_command_cp(WsCli *cli, GError **error)
{
    g_autofree char *user = NULL;
    const GOptionEntry options[] = {
        {"user", 'u', 0, G_OPTION_ARG_FILENAME, &user, "Read or write as this user",
         "USER[:GROUP]"},
        {0},
    };
    if (!ws_cli_parse(cli, options, 2, 2, WS_REST_NONE, error))
        return FALSE;
    const char *source = NULL;
    const char *destination = NULL;
    g_autofree char *from = split_place(cli->arguments[0], FALSE, &source);
    g_autofree char *to = split_place(cli->arguments[1], FALSE, &destination);
    /* Beside NAME:PATH, "a/b:c" is a local path. */
    if (from == NULL && to == NULL) {
        from = split_place(cli->arguments[0], TRUE, &source);
        to = split_place(cli->arguments[1], TRUE, &destination);
    }
    if ((from == NULL) == (to == NULL))
        return ws_fail_usage(error, "exactly one of SRC and DST must be NAME:PATH");
    if (to != NULL && access(source, R_OK) < 0)
        return ws_fail_errno(error, "cannot read %s", source);

    g_autofree char *name = name_of_copy(source);
    const char *argv[] = {to != NULL ? destination : source, to != NULL ? name : NULL, NULL};
    WsSessionSpec spec = {.kind = to != NULL ? WS_SESSION_UNPACK : WS_SESSION_PACK,
                          .argv = (GStrv)argv,
                          .user = user};
    /* Unpacking leaves the current folder, from which a relative state folder is found. */
    if (ws_cli_connect(cli, error) == NULL ||
        !(to != NULL ? copy(cli, to, &spec, ws_copier_pack(source, NULL, error), error)
                     : copy(cli, from, &spec, ws_copier_unpack(destination, name, error), error)))
        return FALSE;
    json_object *result = json_object_new_object();
    ws_json_set_string(result, "source", cli->arguments[0]);
    ws_json_set_string(result, "destination", cli->arguments[1]);
    return ws_cli_print(cli, result, NULL);
}
