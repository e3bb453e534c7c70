/* The file is {"current": URL, "servers": {URL: {"token", "fingerprint", "ca"}}}. */
#include "client/cli/logins.h"

#include "common/error.h"
#include "common/files.h"
#include "common/json.h"

#define FILE_NAME "servers.json"

char *
ws_logins_path(const char *name)
{
    return g_build_filename(g_get_user_config_dir(), "workspaced", name, NULL);
}

static gpointer
blame_file(GError **error)
{
    g_autofree char *path = ws_logins_path(FILE_NAME);
    g_prefix_error(error, "%s is damaged; remove it, and log in again: ", path);
    return NULL;
}

/* A HOME that is someone else's, as under sudo -u, holds no login of this user's. */
static json_object *
load(GError **error)
{
    g_autofree char *path = ws_logins_path(FILE_NAME);
    g_autofree char *text = NULL;
    gsize size = 0;
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return json_object_new_object();
    if (!g_file_get_contents(path, &text, &size, error))
        return NULL;
    g_autoptr(json_object) file = ws_json_parse_file(text, size, error);
    if (file == NULL)
        return blame_file(error);
    g_auto(WsJsonReader) reader = ws_json_reader(file);
    ws_json_read_member(&reader, "current", json_type_string);
    ws_json_require(&reader, "servers");
    ws_json_read_member(&reader, "servers", json_type_object);
    return ws_json_reader_finish(&reader, error) ? json_object_get(file) : blame_file(error);
}

static gboolean
save(json_object *file, GError **error)
{
    g_autofree char *folder = ws_logins_path(NULL);
    g_autofree char *path = ws_logins_path(FILE_NAME);
    g_autofree char *text = ws_json_format(file, TRUE);
    return ws_make_folder(folder, error) && ws_publish_file(path, text, error);
}

static const char *
current_of(json_object *file)
{
    return json_object_get_string(json_object_object_get(file, "current"));
}

gboolean
ws_logins_set_trust(WsServer *server, const char *fingerprint, const char *ca_file, GError **error)
{
    if (fingerprint != NULL && ca_file != NULL)
        return ws_fail(error, WS_ERROR_INVALID, "give a fingerprint or a CA, not both");
    if (fingerprint == NULL && ca_file == NULL)
        return TRUE;
    g_free(server->fingerprint);
    g_free(server->ca_file);
    server->ca_file = ca_file != NULL ? g_canonicalize_filename(ca_file, NULL) : NULL;
    server->fingerprint =
        fingerprint != NULL ? ws_server_parse_fingerprint(fingerprint, error) : NULL;
    return fingerprint == NULL || server->fingerprint != NULL;
}

static WsServer *
find(json_object *file, const char *url, GError **error)
{
    g_autoptr(WsServer) server = g_new0(WsServer, 1);
    if ((server->url = ws_server_parse_url(url, error)) == NULL)
        return NULL;
    g_auto(WsJsonReader) reader = ws_json_reader(
        json_object_object_get(json_object_object_get(file, "servers"), server->url));
    g_autofree char *token = ws_json_read_string(&reader, "token");
    g_autofree char *fingerprint = ws_json_read_string(&reader, "fingerprint");
    g_autofree char *ca_file = ws_json_read_string(&reader, "ca");
    if (!ws_json_reader_finish(&reader, error) ||
        !ws_logins_set_trust(server, fingerprint, ca_file, error) ||
        (token != NULL && (server->token = ws_server_parse_token(token, error)) == NULL))
        return blame_file(error);
    return g_steal_pointer(&server);
}

WsServer *
ws_logins_find(const char *url, GError **error)
{
    g_autoptr(json_object) file = load(error);
    return file != NULL ? find(file, url, error) : NULL;
}

static const char *
variable(const char *name)
{
    const char *value = g_getenv(name);
    return value != NULL && *value != '\0' ? value : NULL;
}

static gboolean
apply_environment(WsServer *server, GError **error)
{
    const char *token = variable("WORKSPACED_TOKEN");
    if (token != NULL) {
        g_free(server->token);
        if ((server->token = ws_server_parse_token(token, error)) == NULL) {
            g_prefix_error(error, "WORKSPACED_TOKEN: ");
            return FALSE;
        }
    }
    if (server->url == NULL || ws_logins_set_trust(server, variable("WORKSPACED_FINGERPRINT"),
                                                   variable("WORKSPACED_CA"), error))
        return TRUE;
    g_prefix_error(error, "WORKSPACED_FINGERPRINT and WORKSPACED_CA: ");
    return FALSE;
}

WsServer *
ws_logins_choose(const char *named, GError **error)
{
    const char *url = named != NULL ? named : variable("WORKSPACED_SERVER");
    gboolean is_local = g_strcmp0(url, WS_LOCAL_SERVER) == 0;
    g_autoptr(json_object) file = is_local ? json_object_new_object() : load(error);
    if (file == NULL)
        return NULL;
    if (url == NULL || is_local)
        url = current_of(file);
    g_autoptr(WsServer) server = url != NULL ? find(file, url, error) : g_new0(WsServer, 1);
    if (server == NULL || !apply_environment(server, error))
        return NULL;
    if (server->url != NULL && server->token == NULL)
        return ws_fail_null(error, WS_ERROR_UNAUTHORIZED,
                            "you are not logged in to %s; run `workspace login %s`, or set "
                            "WORKSPACED_TOKEN",
                            server->url, server->url);
    return g_steal_pointer(&server);
}

gboolean
ws_logins_add(const WsServer *server, GError **error)
{
    g_autoptr(json_object) file = load(error);
    if (file == NULL)
        return FALSE;
    if (json_object_object_get(file, "servers") == NULL)
        json_object_object_add(file, "servers", json_object_new_object());
    json_object *entry = json_object_new_object();
    ws_json_set_string(entry, "token", server->token);
    ws_json_set_string(entry, "fingerprint", server->fingerprint);
    ws_json_set_string(entry, "ca", server->ca_file);
    json_object_object_add(json_object_object_get(file, "servers"), server->url, entry);
    ws_json_set_string(file, "current", server->url);
    return save(file, error);
}

char *
ws_logins_remove(const char *url, GError **error)
{
    g_autoptr(json_object) file = load(error);
    if (file == NULL)
        return NULL;
    g_autofree char *chosen = g_strdup(url != NULL ? url : current_of(file));
    json_object *servers = json_object_object_get(file, "servers");
    gboolean is_current = chosen != NULL && g_strcmp0(chosen, current_of(file)) == 0;
    if (!is_current && (chosen == NULL || json_object_object_get(servers, chosen) == NULL))
        return ws_fail_null(error, WS_ERROR_NOT_FOUND, "you are not logged in to %s",
                            chosen != NULL ? chosen : "a server");
    json_object_object_del(servers, chosen);
    if (is_current)
        json_object_object_del(file, "current");
    return save(file, error) ? g_steal_pointer(&chosen) : NULL;
}
