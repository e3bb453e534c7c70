#include "client/cli/image-grants.h"

#include <fcntl.h>

#include "client/cli/copier.h"
#include "common/fd.h"
#include "common/image-name.h"
#include "common/registry-login.h"

#define UPLOADS_PATH "/v1/uploads"

gboolean
ws_image_name_for_daemon(WsCli *cli, char **image, GError **error)
{
    if (*image == NULL || !ws_image_is_path(*image))
        return TRUE;
    const WsServer *server = ws_cli_server(cli, error);
    if (server != NULL && server->token != NULL) {
        g_autofree char *path = *image;
        *image = g_strconcat(WS_UPLOAD_PREFIX, path, NULL);
    }
    return server != NULL;
}

static json_object *
upload_archive(WsCli *cli, const char *path, GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return ws_fail_null(error, WS_ERROR_NOT_FOUND, "--image: there is no file %s", path);
    ws_autofd int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 ? ws_client_upload(cli->client, UPLOADS_PATH, fd, error)
                   : ws_fail_errno_null(error, "--image: cannot read %s", path);
}

/* The look for the index keeps a mistyped folder from being sent. */
static json_object *
upload_layout(WsCli *cli, const char *path, GError **error)
{
    g_autofree char *index = g_build_filename(path, "index.json", NULL);
    if (!g_file_test(index, G_FILE_TEST_IS_REGULAR))
        return ws_fail_null(error, WS_ERROR_NOT_FOUND,
                            "--image: %s is no OCI layout, as it has no index.json", path);
    WsCopier *copier = ws_copier_pack(path, NULL, error);
    if (copier == NULL)
        return NULL;
    GError *failure = NULL;
    g_autoptr(json_object) result =
        ws_client_upload(cli->client, UPLOADS_PATH, ws_copier_fd(copier), &failure);
    return ws_copier_finish(copier, failure, error) ? g_steal_pointer(&result) : NULL;
}

static gboolean
add_upload(WsCli *cli, const char *image, json_object *body, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(image + strlen(WS_UPLOAD_PREFIX), ":", 3);
    if (ws_cli_connect(cli, error) == NULL)
        return FALSE;
    ws_progress_step(ws_meter_progress(cli->meter), "Sending %s", parts[1]);
    g_autoptr(json_object) upload = g_str_equal(parts[0], "oci")
                                        ? upload_layout(cli, parts[1], error)
                                        : upload_archive(cli, parts[1], error);
    if (upload != NULL)
        json_object_object_add(body, "image_upload",
                               json_object_get(json_object_object_get(upload, "id")));
    return upload != NULL;
}

static gboolean
add_logins(GStrv registries, json_object *body, GError **error)
{
    json_object *logins = json_object_new_array();
    json_object_object_add(body, "registry_logins", logins);
    for (; *registries != NULL; registries++) {
        g_autoptr(WsRegistryLogin) login = ws_registry_login_find(*registries, error);
        if (login == NULL) {
            g_prefix_error(error, "--registry-login: ");
            return FALSE;
        }
        json_object_array_add(logins, ws_registry_login_to_json(login));
    }
    return TRUE;
}

gboolean
ws_image_grants_send(WsCli *cli, const char *image, GStrv registries, json_object *body,
                     GError **error)
{
    return (registries == NULL || add_logins(registries, body, error)) &&
           (image == NULL || !ws_image_is_upload(image) || add_upload(cli, image, body, error));
}
