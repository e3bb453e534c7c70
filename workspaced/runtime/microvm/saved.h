/* A saved VM is a folder: its RAM as a sparse file, the rest of its state, and its kind. Any number
 * of VMs can be restored from one. They map its RAM, and so start at once whatever its size, and
 * share the pages that they do not write. */
#pragma once
#include "workspaced/runtime/microvm/vm.h"

/* Saves @vm, which is stopped, and syncs @folder. It can be continued, whatever the outcome. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_saved_write(const char *folder, WsVm *vm, GError **error);

/* Spawns a VM in @vm_folder that is a copy of the one saved in @folder. It has not run yet. */
WsVm *ws_saved_restore(const char *folder, const char *vm_folder, gboolean is_confined,
                       GError **error);
