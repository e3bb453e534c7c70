#include "workspaced/core/parcels.h"

#include "common/error.h"
#include "devcontainer/names.h"
#include "devcontainer/order.h"
#include "workspaced/core/machine.h"

#define GUEST_VOLUMES WS_TOOLS "/volumes/"

static guint
count(GStrv list)
{
    return list == NULL ? 0 : g_strv_length(list);
}

gboolean
ws_parcels_check(const WsOrder *order, const GArray *fds, GError **error)
{
    guint copies = count(order->copy_in);
    guint repos = count(order->repos);
    if (count(order->repo_names) != repos || (fds == NULL ? 0 : fds->len) != copies + repos)
        return ws_fail(error, WS_ERROR_INVALID,
                       "\"parcels\" must have an upload for each of \"copy_in\" and \"repos\", and "
                       "\"repo_names\" a name for each of \"repos\"");
    for (guint i = 0; i < copies; i++) {
        g_autofree char *normal = ws_normal_path(order->copy_in[i]);
        if (g_strcmp0(normal, order->copy_in[i]) != 0 || g_str_equal(normal, "/"))
            return ws_fail(error, WS_ERROR_INVALID,
                           "--copy-in %s is not a plain, absolute path below /", order->copy_in[i]);
    }
    return TRUE;
}

GStrv
ws_parcels_volumes(const WsOrder *order)
{
    GPtrArray *names = g_ptr_array_new();
    for (guint i = 0; i < count(order->copy_in); i++)
        g_ptr_array_add(names, g_strdup_printf(WS_VOLUME_COPY "%u", i));
    for (guint i = 0; i < count(order->repo_names); i++)
        g_ptr_array_add(names, g_strconcat(WS_VOLUME_REPO, order->repo_names[i], NULL));
    g_ptr_array_add(names, NULL);
    return (GStrv)g_ptr_array_free(names, FALSE);
}

/* @name is what the parcel is called in @volume, or "." if it is all of that. */
static gboolean
unpack(WsTurn *turn, int fd, const char *origin, const char *volume, char *name, GError **error)
{
    ws_progress_step(turn->task->progress, "Copying %s", origin);
    g_autofree char *folder = g_strconcat(GUEST_VOLUMES, volume, "/", NULL);
    WsSessionSpec spec = {
        .kind = WS_SESSION_UNPACK,
        .argv = (char *[]){folder, name, NULL},
        .user = turn->record->plan->remote_user,
        .folder = "/",
    };
    g_autoptr(GString) said = g_string_new(NULL);
    WsExit ending = {0};
    return ws_call_run(turn->workspace->machine->guest, &spec, fd, ws_call_keep_tail, said, &ending,
                       turn->task->cancellable, error) &&
           (ending.status == 0 ||
            ws_fail(error, WS_ERROR_FAILED, "cannot copy %s: %s", origin, g_strchomp(said->str)));
}

gboolean
ws_parcels_unpack(WsTurn *turn, const GArray *fds, GError **error)
{
    const WsOrder *order = turn->record->order;
    ws_order_warn_of_unused_copies(order, turn->record->plan, turn->task->progress);
    g_auto(GStrv) volumes = ws_parcels_volumes(order);
    guint copies = count(order->copy_in);
    for (guint i = 0; volumes[i] != NULL; i++) {
        const char *origin = i < copies ? order->copy_in[i] : order->repos[i - copies];
        g_autofree char *name = i < copies ? g_path_get_basename(origin) : g_strdup(".");
        if (!unpack(turn, g_array_index(fds, int, i), origin, volumes[i], name, error))
            return FALSE;
    }
    return TRUE;
}
