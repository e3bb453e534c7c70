#include "ssh-gateway/keys.h"

#include <string.h>

#include "common/names.h"

static gboolean
post(WsClient *client, const char *path, ssh_key key, json_object *body)
{
    char *encoded = NULL;
    if (ssh_pki_export_pubkey_base64(key, &encoded) != SSH_OK)
        return FALSE;
    g_autofree char *line =
        g_strconcat(ssh_key_type_to_char(ssh_key_type(key)), " ", encoded, NULL);
    ssh_string_free_char(encoded);
    ws_json_set_string(body, "key", line);
    g_autoptr(json_object) result = ws_client_call(client, "POST", path, body, NULL, NULL);
    return result != NULL;
}

gboolean
ws_key_is_known(WsClient *client, ssh_key key)
{
    g_autoptr(json_object) body = json_object_new_object();
    return post(client, "/v1/ssh/authorize", key, body);
}

gboolean
ws_key_log_in(const WsLogin *login, ssh_key key)
{
    g_autofree char *peer = g_strndup(login->ends, strcspn(login->ends, " "));
    g_autofree char *workspace = g_strndup(login->workspace, WS_MAX_REFERENCE_LENGTH + 1);
    g_autoptr(json_object) body = json_object_new_object();
    ws_json_set_string(body, "workspace", workspace);
    ws_json_set_string(body, "peer", peer);
    return post(login->client, "/v1/ssh/login", key, body);
}
