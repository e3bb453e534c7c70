/* All that the core knows of what runs a workspace. Every function blocks, so it is for worker
 * threads. A runtime serves several at once; a machine serves one at a time. */
#pragma once
#include "common/progress.h"
#include "workspaced/runtime/guest.h"

typedef struct WsRuntime WsRuntime;
typedef struct WsMachine WsMachine;
typedef struct WsCapacity WsCapacity;
typedef struct WsBerth WsBerth;

typedef enum {
    WS_MACHINE_WORK, /* a workspace, or a throwaway fork */
    WS_MACHINE_BUILD,
    WS_MACHINE_REPLAY,
} WsMachinePurpose;

typedef struct {
    const char *accelerator; /* "kvm" or "tcg" */
    gboolean is_confined;
} WsCapabilities;

typedef struct {
    const char *id; /* unique, and safe as a file name */
    guint cpus;
    guint memory_mib;
    guint64 disk_size;
    const char *const *layers; /* paths, bottom first; the last is the one that is written */
    const char *saved;         /* a folder from save(), or NULL. It keeps the size that it had. */
    const char *owner; /* the id of the workspace that it is for; these two are for capacity.h */
    WsMachinePurpose purpose;
} WsMachineSpec;

typedef struct {
    guint size;
    guint ready;
} WsPoolState;

struct WsRuntime {
    const char *isolation; /* its name in `--isolation` */
    WsCapacity *capacity;  /* set by capacity.h */

    /* Checks that machines can be started, and warns of each way in which they will be less safe
     * than they could be. */
    gboolean (*prepare)(WsRuntime *runtime, WsCapabilities *out_capabilities,
                        const WsProgress *progress, GCancellable *cancellable, GError **error);

    /* A machine that has run nothing yet, with the disk attached but not mounted; or one that goes
     * on from a saved state, whose disk the layers must hold. Its clock is right, and its random
     * generator its own. */
    WsMachine *(*start)(WsRuntime *runtime, const WsMachineSpec *spec, const WsProgress *progress,
                        GCancellable *cancellable, GError **error);

    /* Takes over a machine that an earlier daemon started, and finishes a seal or ends a halt
     * that it left half done. After a failure the machine is gone. */
    WsMachine *(*adopt)(WsRuntime *runtime, const WsMachineSpec *spec, GError **error);

    /* Ends every machine of an earlier daemon whose id is not in @kept_ids. */
    void (*sweep)(WsRuntime *runtime, const char *const *kept_ids);

    /* Machines may be kept ready, which is only seen in how long start() takes. This hints at the
     * size that will be asked for first. */
    void (*warm_up)(WsRuntime *runtime, guint cpus, guint memory_mib);
    WsPoolState (*count_pool)(WsRuntime *runtime);

    /* Before the daemon ends: ends those machines, and keeps no more. */
    void (*close_pool)(WsRuntime *runtime);

    /* Adds a WsFinding for each thing that it needs of the host. */
    void (*diagnose)(WsRuntime *runtime, GPtrArray *findings, GCancellable *cancellable);
};

struct WsMachine {
    WsGuest *guest;
    gboolean is_emulated;
    WsBerth *berth; /* set by capacity.h, which also wraps @stop */

    /* From now on writes go to the empty layer at @path, and all earlier ones are in the file of
     * the layer below. After a failure either may be the one that is written. */
    gboolean (*seal)(WsMachine *machine, const char *path, GError **error);

    /* After a seal: rests the layer that is written, the last of @layers, on the others. They hold
     * what it rested on before, which the machine then lets go of. A failure does no harm. */
    gboolean (*relink)(WsMachine *machine, const char *const *layers, GError **error);

    /* Between halt() and proceed(), nothing in it runs; it can be sealed, and its state be written,
     * durably, to the new @folder. Proceeding corrects its clock. */
    gboolean (*can_save)(WsMachine *machine, GError **error);
    gboolean (*halt)(WsMachine *machine, GError **error);
    gboolean (*save)(WsMachine *machine, const char *folder, GError **error);
    gboolean (*proceed)(WsMachine *machine, GError **error);

    /* Adds what the machine last printed to *@error, if that helps to explain it. */
    void (*explain)(WsMachine *machine, GError **error);

    /* Ends the machine at once, and frees it. Nothing of it runs when this returns. */
    void (*stop)(WsMachine *machine);
};

static inline void
ws_machine_stop(WsMachine *machine)
{
    machine->stop(machine);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsMachine, ws_machine_stop)
