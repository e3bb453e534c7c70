/* workspace e2b-env */
#include <stdio.h>
#include <string.h>

#include "client/cli/commands.h"
#include "client/cli/print.h"
#include "common/files.h"
#include "common/names.h"
#include "common/places.h"

/* It is kept, so that each new shell does not add a token. */
#define TOKEN_FILE "e2b.token"

static char *
call_for_string(WsCli *cli, const char *path, json_object *body, const char *key, GError **error)
{
    g_autoptr(json_object) result = ws_cli_call(cli, "POST", path, body, error);
    if (result == NULL)
        return NULL;
    g_auto(WsJsonReader) reader = ws_json_reader(result);
    ws_json_require(&reader, key);
    g_autofree char *text = ws_json_read_string(&reader, key);
    return ws_json_reader_finish(&reader, error) ? g_steal_pointer(&text) : NULL;
}

static gboolean
is_valid(const char *token)
{
    g_autoptr(WsClient) client = ws_client_new_for(&(WsServer){.token = (char *)token}, NULL);
    g_autoptr(json_object) me =
        client != NULL ? ws_client_call(client, "GET", "/v1/me", NULL, NULL, NULL) : NULL;
    return me != NULL;
}

static char *
ensure_own_token(WsCli *cli, GError **error)
{
    g_autofree char *path = ws_client_path(TOKEN_FILE);
    g_autofree char *text = NULL;
    g_autofree char *kept =
        g_file_get_contents(path, &text, NULL, NULL) ? ws_server_parse_token(text, NULL) : NULL;
    if (kept != NULL && is_valid(kept))
        return g_steal_pointer(&kept);
    g_autoptr(json_object) body = json_object_new_object();
    ws_json_set_string(body, "comment", "for the E2B SDKs");
    ws_json_set_string(body, "expires", "never");
    g_autofree char *token = call_for_string(cli, "/v1/tokens", body, "token", error);
    g_autofree char *folder = g_path_get_dirname(path);
    return token != NULL && ws_make_folder(folder, error) && ws_publish_file(path, token, error)
               ? g_steal_pointer(&token)
               : NULL;
}

static char *
find_url(WsCli *cli, const WsServer *server, GError **error)
{
    if (server->url == NULL)
        return call_for_string(cli, "/v1/e2b", NULL, "url", error);
    g_autoptr(json_object) me = ws_cli_call(cli, "GET", "/v1/me", NULL, error);
    if (me != NULL && server->fingerprint != NULL)
        ws_print_notice("warning: ", "the SDKs cannot pin a certificate; put the server's in a "
                                     "file, and name that in NODE_EXTRA_CA_CERTS or SSL_CERT_FILE");
    return me != NULL ? g_strdup(server->url) : NULL;
}

static void
print_exports(json_object *variables)
{
    json_object_object_foreach(variables, name, unused)
    {
        g_auto(WsJsonReader) reader = ws_json_reader(variables);
        g_autofree char *value = ws_json_read_string(&reader, name);
        g_autofree char *quoted = g_shell_quote(value);
        printf("export %s=%s\n", name, quoted);
    }
}

gboolean
ws_command_e2b_env(WsCli *cli, GError **error)
{
    const WsServer *server =
        ws_cli_parse(cli, NULL, 0, 0, WS_REST_NONE, error) ? ws_cli_server(cli, error) : NULL;
    g_autofree char *url = server != NULL ? find_url(cli, server, error) : NULL;
    if (url == NULL)
        return FALSE;
    g_autofree char *token =
        server->token != NULL ? g_strdup(server->token) : ensure_own_token(cli, error);
    if (token == NULL)
        return FALSE;
    /* Some versions of the SDK take no other form. */
    g_autofree char *key =
        g_str_has_prefix(token, WS_TOKEN_PREFIX)
            ? g_strconcat(WS_E2B_KEY_PREFIX, token + strlen(WS_TOKEN_PREFIX), NULL)
            : g_strdup(token);
    json_object *variables = json_object_new_object();
    ws_json_set_string(variables, "E2B_API_URL", url);
    ws_json_set_string(variables, "E2B_SANDBOX_URL", url);
    ws_json_set_string(variables, "E2B_API_KEY", key);
    ws_json_set_string(variables, "E2B_HTTP_VERSION", "1.1");
    if (server->url != NULL && server->ca_file != NULL)
        ws_json_set_string(variables, "NODE_EXTRA_CA_CERTS", server->ca_file);
    return ws_cli_print(cli, variables, print_exports);
}
