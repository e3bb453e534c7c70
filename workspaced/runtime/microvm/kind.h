/* What must be the same for the saved state of one VM to be loaded into another. */
#pragma once
#include "workspaced/runtime/microvm/command-line.h"

#define WS_STAMP_LENGTH 16

typedef struct {
    WsVmShape shape;
    char stamp[WS_STAMP_LENGTH + 1]; /* of QEMU, its devices, the guest system and the host's CPU */
    const char *system;              /* the folder of that guest system */
} WsVmKind;

/* The kind of a VM of @shape that is booted now. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_kind_of(const WsVmShape *shape, WsVmKind *out_kind, GError **error);

/* The folder of a VM, running or saved, says which kind it is. Reading fails unless that is one
 * that can be started now. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_kind_write(const WsVmKind *kind, const char *folder, GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_kind_read(const char *folder, WsVmKind *out_kind, GError **error);

/* A stamp that also changes with the agent and the daemon. */
char *ws_kind_generation(const WsVmKind *kind, GError **error);

/* Whether the guest system and the agent are installed. */
gboolean ws_guest_system_check(GError **error);
