#include "common/registry-login.h"

#include <string.h>

#include "common/error.h"
#include "common/process.h"

#define HUB "docker.io"
#define HUB_LOGIN "https://index.docker.io/v1/"
#define TOKEN_USER "<token>"
#define STORE_TIMEOUT "1m" /* it may ask for a passphrase that nobody gives */
#define MAX_LOGINS 32
#define MAX_LOGIN_SIZE (16 * 1024)

void
ws_registry_login_free(WsRegistryLogin *login)
{
    g_free(login->host);
    g_free(login->user);
    g_free(login->secret);
    g_free(login);
}

static WsRegistryLogin *
login_new(const char *host, const char *user, const char *secret)
{
    WsRegistryLogin login = {g_strdup(host), g_strdup(user), g_strdup(secret)};
    return g_memdup2(&login, sizeof login);
}

static json_object *
member_of(json_object *object, const char *key)
{
    json_object *member = NULL;
    json_object_object_get_ex(object, key, &member);
    return member;
}

static json_object *
load_file(const char *path)
{
    g_autofree char *text = NULL;
    gsize size = 0;
    return g_file_get_contents(path, &text, &size, NULL) ? ws_json_parse(text, size, NULL) : NULL;
}

static char *
docker_config_path(void)
{
    const char *folder = g_getenv("DOCKER_CONFIG");
    return folder != NULL && *folder != '\0'
               ? g_build_filename(folder, "config.json", NULL)
               : g_build_filename(g_get_home_dir(), ".docker/config.json", NULL);
}

static const char *
server_of(const char *host)
{
    return g_str_equal(host, HUB) ? HUB_LOGIN : host;
}

static char *
find_store(const char *server)
{
    g_autofree char *path = docker_config_path();
    g_autoptr(json_object) config = load_file(path);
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

WsRegistryLogin *
ws_registry_login_ask_store(const char *host, GCancellable *cancellable)
{
    if (g_getenv("REGISTRY_AUTH_FILE") != NULL)
        return NULL;
    g_autofree char *program = find_store(server_of(host));
    g_autoptr(json_object) answer =
        program != NULL ? ask_store(program, server_of(host), cancellable) : NULL;
    const char *user = json_object_get_string(member_of(answer, "Username"));
    const char *secret = json_object_get_string(member_of(answer, "Secret"));
    return user != NULL && secret != NULL ? login_new(host, user, secret) : NULL;
}

static WsRegistryLogin *
find_in_file(const char *path, const char *host)
{
    g_autoptr(json_object) file = load_file(path);
    json_object *logins = member_of(file, "auths");
    json_object *login = member_of(logins, member_of(logins, host) ? host : server_of(host));
    if (json_object_get_string_len(member_of(login, "identitytoken")) > 0)
        return login_new(host, TOKEN_USER,
                         json_object_get_string(member_of(login, "identitytoken")));
    if (json_object_get_string_len(member_of(login, "auth")) == 0)
        return NULL;
    gsize size = 0;
    g_autofree guchar *bytes =
        g_base64_decode(json_object_get_string(member_of(login, "auth")), &size);
    g_autofree char *pair = g_strndup((const char *)bytes, size);
    g_auto(GStrv) parts = g_strsplit(pair, ":", 2);
    return g_strv_length(parts) == 2 ? login_new(host, parts[0], parts[1]) : NULL;
}

WsRegistryLogin *
ws_registry_login_find(const char *host, GError **error)
{
    const char *named = g_getenv("REGISTRY_AUTH_FILE");
    g_auto(GStrv) paths = g_new0(char *, 4);
    paths[0] = named != NULL
                   ? g_strdup(named)
                   : g_build_filename(g_get_user_runtime_dir(), "containers/auth.json", NULL);
    paths[1] = g_build_filename(g_get_user_config_dir(), "containers/auth.json", NULL);
    paths[2] = docker_config_path();
    WsRegistryLogin *login = ws_registry_login_ask_store(host, NULL);
    for (GStrv path = paths; login == NULL && *path != NULL; path++)
        login = find_in_file(*path, host);
    return login != NULL ? login
                         : ws_fail_null(error, WS_ERROR_NOT_FOUND,
                                        "you are not logged in to %s; run `docker login %s` or "
                                        "`skopeo login %s`",
                                        host, host, host);
}

char *
ws_registry_login_format_file(const WsRegistryLogin *login)
{
    json_object *logins = json_object_new_object();
    g_autoptr(json_object) file = json_object_new_object();
    json_object_object_add(file, "auths", logins);
    if (login != NULL) {
        gboolean is_token = g_str_equal(login->user, TOKEN_USER);
        g_autofree char *pair = g_strconcat(login->user, ":", is_token ? "" : login->secret, NULL);
        g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
        json_object *entry = json_object_new_object();
        ws_json_set_string(entry, "auth", encoded);
        ws_json_set_string(entry, "identitytoken", is_token ? login->secret : "");
        json_object_object_add(logins, login->host, entry);
    }
    return ws_json_format(file, FALSE);
}

json_object *
ws_registry_login_to_json(const WsRegistryLogin *login)
{
    json_object *object = json_object_new_object();
    ws_json_set_string(object, "host", login->host);
    ws_json_set_string(object, "user", login->user);
    ws_json_set_string(object, "secret", login->secret);
    return object;
}

static gboolean
read_login(json_object *object, GPtrArray *logins, GError **error)
{
    g_auto(WsJsonReader) reader = ws_json_reader(object);
    WsRegistryLogin *login = g_new0(WsRegistryLogin, 1);
    g_ptr_array_add(logins, login);
    ws_json_require(&reader, "host");
    ws_json_require(&reader, "user");
    ws_json_require(&reader, "secret");
    login->host = ws_json_read_string(&reader, "host");
    login->user = ws_json_read_string(&reader, "user");
    login->secret = ws_json_read_string(&reader, "secret");
    ws_json_refuse_unread(&reader);
    return ws_json_reader_finish(&reader, error) &&
           (strlen(login->host) + strlen(login->user) + strlen(login->secret) <= MAX_LOGIN_SIZE ||
            ws_fail(error, WS_ERROR_INVALID, "one is longer than %d bytes", MAX_LOGIN_SIZE));
}

GPtrArray *
ws_registry_logins_read(json_object *array, GError **error)
{
    gsize count = array != NULL ? json_object_array_length(array) : 0;
    if (count > MAX_LOGINS)
        return ws_fail_null(error, WS_ERROR_INVALID, "there are more than %d registry logins",
                            MAX_LOGINS);
    g_autoptr(GPtrArray) logins =
        g_ptr_array_new_with_free_func((GDestroyNotify)ws_registry_login_free);
    for (gsize i = 0; i < count; i++) {
        if (!read_login(json_object_array_get_idx(array, i), logins, error)) {
            g_prefix_error(error, "in the registry logins: ");
            return NULL;
        }
    }
    return g_steal_pointer(&logins);
}

const WsRegistryLogin *
ws_registry_logins_get(const GPtrArray *logins, const char *host)
{
    for (guint i = 0; logins != NULL && i < logins->len; i++) {
        const WsRegistryLogin *login = logins->pdata[i];
        if (g_ascii_strcasecmp(login->host, host) == 0)
            return login;
    }
    return NULL;
}
