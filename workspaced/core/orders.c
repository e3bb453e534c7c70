#include "workspaced/core/orders.h"

#include <unistd.h>

#include "common/error.h"
#include "common/session-wire.h"
#include "snapshots/disk.h"
#include "workspaced/core/auto-checkpoints.h"

#define MIB (G_GUINT64_CONSTANT(1) << 20)
#define DEFAULT_AUTO_CHECKPOINT "exec,5m"
#define DEFAULT_CPUS 2
#define DEFAULT_MEMORY (2048 * MIB)
#define MIN_MEMORY (256 * MIB)
#define MIN_DISK (64 * MIB)
#define MAX_DISK (MIB << 21)

static gboolean
check_size(const char *flag, guint64 size, guint64 min, guint64 max, GError **error)
{
    if (size >= min && size <= max)
        return TRUE;
    return ws_fail(error, WS_ERROR_INVALID,
                   "%s must be from %" G_GUINT64_FORMAT "M to %" G_GUINT64_FORMAT "M", flag,
                   min / MIB, max / MIB);
}

static guint64
round_up(guint64 size)
{
    return (size + MIB - 1) / MIB * MIB;
}

WsOrder *
ws_order_complete(const WsOrder *order, GError **error)
{
    g_autoptr(WsOrder) full = ws_order_copy(order);
    guint host_cpus = g_get_num_processors();
    guint64 host_memory = (guint64)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / MIB * MIB;
    full->cpus = order->cpus != 0 ? order->cpus : MIN(DEFAULT_CPUS, host_cpus);
    full->memory =
        round_up(order->memory != 0 ? order->memory : MIN(DEFAULT_MEMORY, host_memory / 2));
    full->disk = round_up(order->disk != 0 ? order->disk : WS_DISK_DEFAULT_SIZE);
    if (full->auto_checkpoint == NULL)
        full->auto_checkpoint = g_strdup(DEFAULT_AUTO_CHECKPOINT);
    if (!ws_auto_checkpoint_parse(full->auto_checkpoint, &(WsAutoCheckpoint){0}, error))
        return NULL;
    if (full->cpus > host_cpus)
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "--cpus must be from 1 to %u, as this host has", host_cpus);
    if (!check_size("--memory", full->memory, MIN_MEMORY, host_memory, error) ||
        !check_size("--disk", full->disk, MIN_DISK, MAX_DISK, error) ||
        !ws_environment_check(full->env, error))
        return NULL;
    return g_steal_pointer(&full);
}

static gboolean
differs(const char *asked, const char *present)
{
    return asked != NULL && g_strcmp0(asked, present) != 0;
}

static gboolean
lacks_some(GStrv present, GStrv asked)
{
    for (; asked != NULL && *asked != NULL; asked++) {
        if (present == NULL || !g_strv_contains((const char *const *)present, *asked))
            return TRUE;
    }
    return FALSE;
}

static gboolean
is_other_policy(const char *asked, const WsRecord *record)
{
    WsAutoCheckpoint present = ws_auto_checkpoint_of(record);
    WsAutoCheckpoint wanted = present;
    return (asked != NULL && !ws_auto_checkpoint_parse(asked, &wanted, NULL)) ||
           wanted.follows_commands != present.follows_commands ||
           wanted.interval_ms != present.interval_ms;
}

static gboolean
check_flags(const WsOrder *order, const WsRecord *record, GError **error)
{
    const WsOrder *present = record->order;
    const struct {
        const char *name;
        gboolean is_different;
        gboolean can_be_updated;
    } flags[] = {
        {"--ref", differs(order->ref, present->ref), FALSE},
        {"--image", differs(order->image, record->plan->image), FALSE},
        {"--repo", lacks_some(present->repos, order->repos), FALSE},
        {"--copy-in", lacks_some(present->copy_in, order->copy_in), FALSE},
        {"--env", lacks_some(present->env, order->env), FALSE},
        {"--cpus", order->cpus != 0 && order->cpus != present->cpus, TRUE},
        {"--memory", order->memory != 0 && round_up(order->memory) != present->memory, TRUE},
        {"--disk", order->disk != 0 && round_up(order->disk) != present->disk, FALSE},
        {"--auto-checkpoint", is_other_policy(order->auto_checkpoint, record), TRUE},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(flags); i++) {
        if (flags[i].is_different)
            return ws_fail(error, WS_ERROR_CONFLICT,
                           "%s exists, and %s differs from its settings%s", record->name,
                           flags[i].name,
                           flags[i].can_be_updated
                               ? "; `workspace update` changes that"
                               : ", which `workspace update` cannot change: leave the flag out, "
                                 "choose another --name, or delete the workspace");
    }
    return TRUE;
}

gboolean
ws_order_check_agrees(const WsOrder *order, const WsRecord *record, GError **error)
{
    const char *source = record->order->source;
    if (differs(order->source, source))
        return ws_fail(error, WS_ERROR_CONFLICT,
                       "the name %s is taken by a workspace that was made from %s; choose another "
                       "with --name",
                       record->name, source != NULL ? source : record->plan->image);
    return check_flags(order, record, error);
}

WsOrder *
ws_order_amend(const WsOrder *order, const WsOrder *changes, GError **error)
{
    WsOrder amended = *order;
    amended.cpus = changes->cpus != 0 ? changes->cpus : order->cpus;
    amended.memory = changes->memory != 0 ? changes->memory : order->memory;
    amended.disk = changes->disk != 0 ? changes->disk : order->disk;
    amended.auto_checkpoint = changes->auto_checkpoint != NULL ? changes->auto_checkpoint
                              : order->auto_checkpoint != NULL ? order->auto_checkpoint
                                                               : "off";
    return ws_order_complete(&amended, error);
}

gboolean
ws_plans_share_frame(const WsPlan *a, const WsPlan *b)
{
    return g_str_equal(a->image, b->image) && g_str_equal(a->source_target, b->source_target) &&
           g_str_equal(a->workspace_folder, b->workspace_folder) &&
           g_str_equal(a->container_user, b->container_user) &&
           g_str_equal(a->remote_user, b->remote_user);
}
