#include "workspaced/core/service-sessions.h"

#include <signal.h>

#include "common/error.h"
#include "workspaced/runtime/call.h"

#define MARK "WORKSPACED_SESSION"
#define SIGNAL_TIMEOUT_MS (60 * 1000)

#define CLIENT_CONFIG "DOCKER_CONFIG=" WS_TOOLS "/run/client"

/* The containers' processes are in the workspace's /proc. Docker's client has the mark too, and is
 * spared: it must live to report how they end. */
#define SIGNALLING                                                                                 \
    "for found in $(" WS_TOOLS_BUSYBOX                                                             \
    " grep -lszF \"$0\" /proc/[0-9]*/environ); do " WS_TOOLS_BUSYBOX " grep -qszF " CLIENT_CONFIG  \
    " \"$found\" && continue; "                                                                    \
    "found=${found%/*}; kill \"-$1\" \"${found##*/}\"; done"

WsSessionSpec
ws_docker_session(char **argv)
{
    static const char *const env[] = {"PATH=" WS_TOOLS "/bin",
                                      "DOCKER_HOST=unix://" WS_COMPOSE_SOCKET, CLIENT_CONFIG, NULL};
    return (WsSessionSpec){
        .argv = argv, .env = (GStrv)env, .user = "0:0", .folder = WS_TOOLS "/run"};
}

gboolean
ws_service_session_check(WsSessionSpec *spec, const WsPlan *plan, const WsService **out_service,
                         GError **error)
{
    *out_service = NULL;
    if (spec->service != NULL &&
        !ws_compose_find_service(plan->compose, spec->service, out_service, error))
        return FALSE;
    if (*out_service == NULL) {
        g_clear_pointer(&spec->service, g_free);
        return TRUE;
    }
    if (spec->kind == WS_SESSION_CONNECT)
        return (*out_service)->address != NULL ||
               ws_fail(error, WS_ERROR_UNAVAILABLE, "the service %s has no network", spec->service);
    if (spec->kind != WS_SESSION_PROGRAM)
        return ws_fail(error, WS_ERROR_INVALID,
                       "a service takes only the kinds program and connect");
    return spec->folder == NULL || g_path_is_absolute(spec->folder) ||
           ws_fail(error, WS_ERROR_INVALID, "in a service, --cwd must be an absolute path");
}

static void
add_option(GStrvBuilder *words, const char *flag, const char *value)
{
    if (value != NULL)
        g_strv_builder_add_many(words, flag, value, NULL);
}

static GStrv
make_argv(const WsSessionSpec *spec, const WsService *service)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    if (spec->kind == WS_SESSION_CONNECT) {
        gboolean is_own = g_str_equal(service->address, WS_SERVICE_LOOPBACK);
        g_strv_builder_add_many(words, spec->argv[0], is_own ? NULL : service->address, NULL);
        return g_strv_builder_end(words);
    }
    g_strv_builder_add_many(words, WS_TOOLS "/bin/docker", "exec", "--interactive", "--env=" MARK,
                            spec->has_terminal ? "--tty" : NULL, NULL);
    add_option(words, "--user", spec->user);
    add_option(words, "--workdir", spec->folder);
    for (GStrv entry = spec->env; entry != NULL && *entry != NULL; entry++)
        add_option(words, "--env", *entry);
    g_strv_builder_add(words, service->container);
    g_strv_builder_addv(words, (const char **)spec->argv);
    return g_strv_builder_end(words);
}

void
ws_service_session_route(WsSessionSpec *spec, const WsService *service)
{
    if (service == NULL)
        return;
    WsSessionSpec docker = ws_docker_session(make_argv(spec, service));
    g_autofree char *mark = g_uuid_string_random();
    g_strfreev(spec->argv);
    g_strfreev(spec->env);
    g_free(spec->user);
    g_free(spec->folder);
    spec->argv = docker.argv;
    spec->env = g_environ_setenv(g_strdupv(docker.env), MARK, mark, TRUE);
    spec->user = g_strdup(docker.user);
    spec->folder = g_strdup(docker.folder);
}

typedef struct {
    WsGuest *guest;
    char *mark;
    int signal;
} Signalling;

const char *
ws_service_session_mark(const WsSessionSpec *spec)
{
    return spec->service != NULL ? g_environ_getenv(spec->env, MARK) : NULL;
}

void
ws_service_signal(WsGuest *guest, char *mark, int signal)
{
    g_autofree char *number = g_strdup_printf("%d", signal);
    WsSessionSpec spec =
        ws_docker_session((char *[]){WS_TOOLS_BUSYBOX, "sh", "-c", SIGNALLING, mark, number, NULL});
    spec.timeout_ms = SIGNAL_TIMEOUT_MS;
    g_autoptr(GString) said = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    if (!ws_call_run(guest, &spec, -1, ws_call_keep_tail, said, &(WsExit){0}, NULL, &error))
        g_debug("cannot signal a command in a service: %s", error->message);
}

static void
send_signal(gpointer data)
{
    g_autofree Signalling *signalling = data;
    ws_service_signal(signalling->guest, signalling->mark, signalling->signal);
    ws_guest_unref(signalling->guest);
    g_free(signalling->mark);
}

void
ws_service_session_end(WsGuest *guest, const WsSessionSpec *spec, const WsExit *ending)
{
    int number = ending == NULL ? SIGHUP : ending->timed_out ? SIGKILL : ending->signal;
    if (guest == NULL || spec->service == NULL || spec->kind != WS_SESSION_PROGRAM || number == 0)
        return;
    Signalling signalling = {ws_guest_ref(guest), g_strdup(ws_service_session_mark(spec)), number};
    ws_run_on_worker(send_signal, g_memdup2(&signalling, sizeof signalling));
}
