#include "snapshots/oci/login.h"

#include <string.h>
#include <sys/mman.h>

#include "common/fd.h"
#include "common/json.h"
#include "common/process.h"

#define HUB "docker.io"
#define HUB_LOGIN "https://index.docker.io/v1/"
#define TOKEN_USER "<token>"
#define STORE_TIMEOUT "1m" /* it may ask for a passphrase that nobody gives */

static json_object *
member_of(json_object *object, const char *key)
{
    json_object *member = NULL;
    json_object_object_get_ex(object, key, &member);
    return member;
}

static char *
find_store(const char *server)
{
    const char *folder = g_getenv("DOCKER_CONFIG");
    g_autofree char *path = folder != NULL && *folder != '\0'
                                ? g_build_filename(folder, "config.json", NULL)
                                : g_build_filename(g_get_home_dir(), ".docker/config.json", NULL);
    g_autofree char *text = NULL;
    gsize size = 0;
    g_autoptr(json_object) config =
        g_file_get_contents(path, &text, &size, NULL) ? ws_json_parse(text, size, NULL) : NULL;
    json_object *name = member_of(member_of(config, "credHelpers"), server);
    if (name == NULL && member_of(member_of(config, "auths"), server) != NULL)
        name = member_of(config, "credsStore");
    return json_object_get_string_len(name) > 0
               ? g_strconcat("docker-credential-", json_object_get_string(name), NULL)
               : NULL;
}

static json_object *
ask_store(const char *program, const char *server, GCancellable *cancellable)
{
    g_autoptr(GSubprocessLauncher) launcher =
        ws_process_launcher_new(G_SUBPROCESS_FLAGS_STDIN_PIPE | G_SUBPROCESS_FLAGS_STDOUT_PIPE |
                                G_SUBPROCESS_FLAGS_STDERR_SILENCE);
    g_autoptr(GSubprocess) process =
        g_subprocess_launcher_spawn(launcher, NULL, "timeout", STORE_TIMEOUT, program, "get", NULL);
    g_autofree char *answer = NULL;
    if (process == NULL)
        return NULL;
    if (!g_subprocess_communicate_utf8(process, server, cancellable, &answer, NULL, NULL)) {
        g_subprocess_send_signal(process, SIGTERM);
        g_subprocess_wait(process, NULL, NULL);
        return NULL;
    }
    return g_subprocess_get_successful(process) ? ws_json_parse(answer, strlen(answer), NULL)
                                                : NULL;
}

static char *
format_auth_file(const char *host, const char *user, const char *secret)
{
    gboolean is_token = g_str_equal(user, TOKEN_USER);
    g_autofree char *pair = g_strconcat(user, ":", is_token ? "" : secret, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
    json_object *login = json_object_new_object();
    ws_json_set_string(login, "auth", encoded);
    ws_json_set_string(login, "identitytoken", is_token ? secret : "");
    json_object *logins = json_object_new_object();
    json_object_object_add(logins, host, login);
    g_autoptr(json_object) file = json_object_new_object();
    json_object_object_add(file, "auths", logins);
    return ws_json_format(file, FALSE);
}

int
ws_login_open(const WsReference *reference, GCancellable *cancellable)
{
    if (reference->kind != WS_REFERENCE_REGISTRY || g_getenv("REGISTRY_AUTH_FILE") != NULL)
        return -1;
    g_autofree char *host = g_strndup(reference->location, strcspn(reference->location, "/"));
    const char *server = g_str_equal(host, HUB) ? HUB_LOGIN : host;
    g_autofree char *program = find_store(server);
    g_autoptr(json_object) answer = program ? ask_store(program, server, cancellable) : NULL;
    const char *user = json_object_get_string(member_of(answer, "Username"));
    const char *secret = json_object_get_string(member_of(answer, "Secret"));
    if (user == NULL || secret == NULL)
        return -1;
    g_autofree char *text = format_auth_file(host, user, secret);
    ws_autofd int fd = memfd_create("login", MFD_CLOEXEC);
    return fd >= 0 && ws_fd_write_all(fd, text, strlen(text)) ? g_steal_fd(&fd) : -1;
}
