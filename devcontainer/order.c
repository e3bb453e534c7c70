#include "devcontainer/order.h"

static gboolean
is_mounted(const WsPlan *plan, guint copy)
{
    g_autofree char *start = g_strdup_printf(WS_VOLUME_COPY "%u/", copy);
    for (guint i = 0; plan->mounts != NULL && i < plan->mounts->len; i++) {
        const WsMount *mount = plan->mounts->pdata[i];
        if (mount->kind == WS_MOUNT_BIND && g_str_has_prefix(mount->place, start))
            return TRUE;
    }
    return FALSE;
}

void
ws_order_warn_of_unused_copies(const WsOrder *order, const WsPlan *plan, const WsProgress *progress)
{
    for (guint i = 0; order->copy_in != NULL && order->copy_in[i] != NULL; i++) {
        if (is_mounted(plan, i))
            continue;
        g_autofree char *warning =
            g_strdup_printf("--copy-in %s: no mount of the workspace has that as its source; add "
                            "one to \"mounts\", or use `workspace cp`",
                            order->copy_in[i]);
        ws_progress_warn(progress, warning);
    }
}
