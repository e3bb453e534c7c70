/* Looking at files, and changing their names. */
#include "common/error.h"
#include "workspaced/api/e2b/connect.h"
#include "workspaced/api/e2b/describe.h"
#include "workspaced/api/e2b/handlers.h"

/* Frees @info, which is NULL after a failure. */
static gboolean
answer_with(WsE2bCall *call, WsFileInfo *info)
{
    g_autoptr(WsFileInfo) owned = info;
    if (owned != NULL)
        call->result = ws_json_wrap("entry", ws_e2b_describe_entry(owned));
    return owned != NULL;
}

/* An empty string is left out of a message. For what only looks, that is the workspace folder. */
static char *
read_path(WsE2bCall *call, const char *key, gboolean is_required, GError **error)
{
    if (is_required)
        ws_json_require(&call->body, key);
    g_autofree char *path = ws_json_read_string(&call->body, key);
    return ws_json_reader_finish(&call->body, error) ? g_strdup(path != NULL ? path : ".") : NULL;
}

gboolean
ws_e2b_stat(WsE2bCall *call, GError **error)
{
    WsFileSite site = ws_e2b_call_site(call);
    g_autofree char *path = read_path(call, "path", FALSE, error);
    return path != NULL && answer_with(call, ws_live_stat(&site, path, error));
}

gboolean
ws_e2b_list_folder(WsE2bCall *call, GError **error)
{
    WsFileSite site = ws_e2b_call_site(call);
    guint depth = ws_json_read_int(&call->body, "depth", 0, G_MAXUINT32, 1);
    g_autofree char *path = read_path(call, "path", FALSE, error);
    g_autoptr(GPtrArray) infos =
        path != NULL ? ws_live_list(&site, path, MAX(depth, 1), error) : NULL;
    if (infos == NULL)
        return FALSE;
    json_object *entries = json_object_new_array();
    for (guint i = 0; i < infos->len; i++)
        json_object_array_add(entries, ws_e2b_describe_entry(infos->pdata[i]));
    call->result = ws_json_wrap("entries", entries);
    return TRUE;
}

gboolean
ws_e2b_make_folder(WsE2bCall *call, GError **error)
{
    WsFileSite site = ws_e2b_call_site(call);
    g_autofree char *path = read_path(call, "path", TRUE, error);
    if (path == NULL || answer_with(call, ws_live_make_folder(&site, path, error)))
        return path != NULL;
    /* The SDKs take any conflict to mean that the folder is there. */
    if ((*error)->code == WS_ERROR_CONFLICT) {
        g_autoptr(WsFileInfo) info = ws_live_stat(&site, path, NULL);
        if (info == NULL || info->target_type != WS_FILE_FOLDER)
            (*error)->code = WS_ERROR_INVALID;
    }
    return FALSE;
}

gboolean
ws_e2b_move(WsE2bCall *call, GError **error)
{
    WsFileSite site = ws_e2b_call_site(call);
    g_autofree char *from = read_path(call, "source", TRUE, error);
    g_autofree char *to = from != NULL ? read_path(call, "destination", TRUE, error) : NULL;
    return to != NULL && answer_with(call, ws_live_move(&site, from, to, error));
}

/* As `rm -rf`. */
gboolean
ws_e2b_remove(WsE2bCall *call, GError **error)
{
    WsFileSite site = ws_e2b_call_site(call);
    g_autofree char *path = read_path(call, "path", TRUE, error);
    if (path == NULL)
        return FALSE;
    g_autoptr(GError) failure = NULL;
    if (!ws_live_remove(&site, path, TRUE, &failure) && failure->code != WS_ERROR_NOT_FOUND) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    call->result = json_object_new_object();
    return TRUE;
}
