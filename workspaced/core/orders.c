#include "workspaced/core/orders.h"

#include <unistd.h>

#include "common/error.h"
#include "common/session-wire.h"
#include "snapshots/disk.h"

#define MIB (G_GUINT64_CONSTANT(1) << 20)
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
    g_autoptr(json_object) object = ws_order_to_json(order);
    g_auto(WsJsonReader) reader = ws_json_reader(object);
    g_autoptr(WsOrder) full = ws_order_read(&reader);

    guint host_cpus = g_get_num_processors();
    guint64 host_memory = (guint64)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / MIB * MIB;
    full->cpus = order->cpus != 0 ? order->cpus : MIN(DEFAULT_CPUS, host_cpus);
    full->memory =
        round_up(order->memory != 0 ? order->memory : MIN(DEFAULT_MEMORY, host_memory / 2));
    full->disk = round_up(order->disk != 0 ? order->disk : WS_DISK_DEFAULT_SIZE);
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

static const char *
find_differing_flag(const WsOrder *order, const WsRecord *record)
{
    const WsOrder *present = record->order;
    const struct {
        const char *name;
        gboolean is_different;
    } flags[] = {
        {"--ref", differs(order->ref, present->ref)},
        {"--image", differs(order->image, record->plan->image)},
        {"--env", lacks_some(present->env, order->env)},
        {"--cpus", order->cpus != 0 && order->cpus != present->cpus},
        {"--memory", order->memory != 0 && round_up(order->memory) != present->memory},
        {"--disk", order->disk != 0 && round_up(order->disk) != present->disk},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(flags); i++) {
        if (flags[i].is_different)
            return flags[i].name;
    }
    return NULL;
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
    const char *flag = find_differing_flag(order, record);
    if (flag != NULL)
        return ws_fail(error, WS_ERROR_CONFLICT,
                       "%s exists, and %s differs from its settings. There is no `update` yet: "
                       "leave the flag out, choose another --name, or delete the workspace",
                       record->name, flag);
    return TRUE;
}
