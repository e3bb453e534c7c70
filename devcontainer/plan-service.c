/* Putting the settings of Compose's main service beneath those of the config. */
#include "devcontainer/environment.h"
#include "devcontainer/lists.h"
#include "devcontainer/names.h"
#include "devcontainer/plan-private.h"

static void
put_mounts(WsPlan *plan, GPtrArray *mounts)
{
    ws_plan_place_source(plan, mounts);
    for (guint i = mounts->len; i-- > 0;) {
        const WsMount *mount = mounts->pdata[i];
        if (ws_mounts_find(plan->mounts, mount->target) != NULL)
            continue;
        ws_mounts_take(plan->mounts, ws_mount_copy(mount));
        ws_list_take(&plan->base_targets, g_strdup(mount->target));
    }
}

void
ws_plan_put_service(WsPlan *plan, const WsServiceSettings *service)
{
    g_free(plan->base_user);
    plan->base_user = g_strdup(service->user);
    g_strfreev(plan->base_entrypoint);
    plan->base_entrypoint = g_strdupv((GStrv)service->entrypoint);
    g_strfreev(plan->base_command);
    plan->base_command = g_strdupv((GStrv)service->command);
    g_free(plan->command_folder);
    plan->command_folder = service->folder != NULL ? ws_normal_path(service->folder) : NULL;
    ws_env_overlay(&plan->base_env, service->env);
    ws_env_overlay(&plan->hosts, service->hosts);
    ws_env_overlay(&plan->sysctls, service->sysctls);
    if (service->mounts != NULL)
        put_mounts(plan, service->mounts);
    ws_plan_settle(plan);
}
