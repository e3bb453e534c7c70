/* A VM's first mount, process and freeze cost several times what later ones do: the emulator
 * translates the code, and the host maps and copies the pages. So a VM that waits goes through them
 * beforehand, on a small disk of our own with nothing of any workspace on it. */
#pragma once
#include "workspaced/runtime/microvm/vm.h"

/* Makes that disk in the @folder of a template. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_rehearsal_prepare(const char *folder, GCancellable *cancellable, GError **error);

typedef struct {
    const char *folder;
    gboolean is_first; /* it is the template's own, which fills the disk */

    /* Is called between the steps, and may wait. FALSE cuts the rehearsal short. May be NULL. */
    gboolean (*goes_on)(gpointer data);
    gpointer data;
} WsRehearsal;

/* Leaves @vm, which has been greeted, waiting for a disk again. After a failure it is of no use. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_rehearse(WsVm *vm, const WsRehearsal *rehearsal, GCancellable *cancellable,
                     GError **error);
