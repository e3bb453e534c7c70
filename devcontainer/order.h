/* The plan for what a caller asks `up` for. The client and the daemon both make it this way. */
#pragma once
#include "common/order.h"
#include "common/progress.h"
#include "devcontainer/plan.h"

static inline WsPlan *
ws_plan_from_order(const WsOrder *order, GError **error)
{
    WsPlanInput input = {
        .config_path = order->config_path,
        .config_text = order->config_text,
        .local_folder = order->source,
        .folder_name = order->folder_name,
        .image = order->image,
        .env = (const char *const *)order->env,
        .egress = (const char *const *)order->egress,
        .secrets = (const char *const *)order->secrets,
        .local_env = (const char *const *)order->local_env,
        .copy_in = (const char *const *)order->copy_in,
        .repo_names = (const char *const *)order->repo_names,
        .run_initialize = order->run_initialize,
    };
    return ws_plan_new(&input, error);
}

/* Warns of each --copy-in of @order that no mount of @plan uses. */
void ws_order_warn_of_unused_copies(const WsOrder *order, const WsPlan *plan,
                                    const WsProgress *progress);
