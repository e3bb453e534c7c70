/* Completing a plan when the source is no longer at hand. */
#include "common/error.h"
#include "devcontainer/lists.h"
#include "devcontainer/plan.h"

static gboolean
are_equal(GStrv a, GStrv b)
{
    return g_strv_equal((const char *const *)a, (const char *const *)b);
}

gboolean
ws_plan_apply_earlier(WsPlan *plan, const WsPlan *earlier, GError **error)
{
    const WsCompose *was = earlier->compose;
    if (!are_equal(plan->env_files, earlier->env_files) ||
        (plan->compose == NULL) != (was == NULL) ||
        (was != NULL && (was->model == NULL || !are_equal(plan->compose->files, was->files))))
        return ws_fail(error, WS_ERROR_CONFLICT,
                       "the config now names other files for Compose or --env-file; run "
                       "`workspace rebuild`");
    if (was == NULL)
        ws_list_set(&plan->base_env, (const char *const *)earlier->base_env);
    return was == NULL || ws_plan_apply_compose(plan, was->model, was->source_folder, error);
}
