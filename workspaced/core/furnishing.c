#include "workspaced/core/furnishing.h"

#include "common/error.h"
#include "workspaced/core/jobs.h"
#include "workspaced/core/paths.h"
#include "workspaced/runtime/call.h"

/* A new volume is first filled from the image. */
#define FURNISH_TIMEOUT_MS (30 * 60 * 1000)

gboolean
ws_furnishing_is_needed(const WsPlan *plan)
{
    return plan->has_docker || plan->mounts->len > 0 || *plan->hosts != NULL ||
           *plan->sysctls != NULL;
}

/* The source is there before all else, so a mount above it would hide it. */
static void
uncover_source(GArray *mounts, const WsRecord *record, const char *above)
{
    WsPathMap map = ws_path_map(record);
    for (const char *const *target = map.source_targets; *target != NULL; target++) {
        WsGuestMount again = {WS_GUEST_MOUNT_BIND, WS_VOLUME_SOURCE, (char *)*target, FALSE};
        if (ws_path_is_within(*target, above) && !g_str_equal(*target, above))
            g_array_append_val(mounts, again);
    }
}

gboolean
ws_furnish_container(const WsTask *task, const WsRecord *record, WsGuest *guest, gboolean is_new,
                     GError **error)
{
    static const WsGuestMountKind kinds[WS_MOUNT_KIND_COUNT] = {
        [WS_MOUNT_VOLUME] = WS_GUEST_MOUNT_VOLUME,
        [WS_MOUNT_BIND] = WS_GUEST_MOUNT_BIND,
        [WS_MOUNT_TMPFS] = WS_GUEST_MOUNT_TMPFS,
        [WS_MOUNT_SYSTEM] = WS_GUEST_MOUNT_SYSTEM,
        [WS_MOUNT_DOCKER_SOCKET] = WS_GUEST_MOUNT_DOCKER_SOCKET,
    };
    const WsPlan *plan = record->plan;
    if (!ws_furnishing_is_needed(plan))
        return TRUE;
    g_autoptr(GArray) mounts = g_array_new(FALSE, FALSE, sizeof(WsGuestMount));
    for (guint i = 0; i < plan->mounts->len; i++) {
        const WsMount *mount = plan->mounts->pdata[i];
        WsGuestMount wanted = {kinds[mount->kind], mount->place, mount->target,
                               mount->is_read_only};
        g_array_append_val(mounts, wanted);
        uncover_source(mounts, record, mount->target);
    }
    WsFurnishing furnishing = {mounts,           plan->hosts, plan->sysctls, plan->remote_user,
                               plan->has_docker, is_new};
    return ws_call(guest, WS_MESSAGE_FURNISH, ws_furnishing_encode(&furnishing), FURNISH_TIMEOUT_MS,
                   task->cancellable, error);
}

/* Entrypoints are shell lines by definition, and this shell is the guest's. */
static GStrv
command_line(const WsPlan *plan)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    if (*plan->entrypoints != NULL) {
        g_autofree char *lines = g_strjoinv("\n", plan->entrypoints);
        g_autofree char *script = g_strconcat(lines, "\nexec \"$@\"", NULL);
        g_strv_builder_add_many(words, "/bin/sh", "-c", script, "-", NULL);
    }
    g_strv_builder_addv(words, (const char **)plan->command);
    return g_strv_builder_end(words);
}

/* A throwaway fork has nowhere to keep the output. */
static gboolean
start_unheard(const WsSessionSite *site, WsSessionSpec *spec, GError **error)
{
    spec->is_detached = TRUE;
    g_autoptr(GString) said = g_string_new(NULL);
    WsExit ending = {0};
    return ws_call_run(site->guest, spec, -1, ws_call_keep_tail, said, &ending,
                       site->task->cancellable, error) &&
           (ending.status == 0 || ws_fail(error, WS_ERROR_FAILED, "%s", g_strchomp(said->str)));
}

void
ws_start_entrypoints(const WsSessionSite *site)
{
    const WsPlan *plan = site->record->plan;
    if (*plan->entrypoints == NULL && *plan->command == NULL)
        return;
    g_auto(WsSessionSpec) spec = {
        .argv = command_line(plan),
        .env = ws_environment_of_container(site->record, site->gate),
        .user = g_strdup(plan->container_user),
        .folder = g_strdup(plan->command_folder != NULL ? plan->command_folder : "/"),
    };
    g_autoptr(GError) error = NULL;
    if (site->workspace != NULL ? ws_job_start_entrypoint(site, &spec, &error)
                                : start_unheard(site, &spec, &error))
        return;
    g_prefix_error(&error, "the entrypoint did not start: ");
    ws_progress_warn(site->task->progress, error->message);
}
