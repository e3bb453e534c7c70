/* Templates: a VM that was booted once as far as waiting for a disk, and saved. Every workspace's
 * VM is restored from one, which takes a small part of the time of a boot. */
#pragma once
#include "common/progress.h"
#include "workspaced/runtime/microvm/saved.h"

typedef struct WsTemplates WsTemplates;

/* Keeps templates in @folder, and boots them in a subfolder of @run_folder. */
WsTemplates *ws_templates_new(const char *folder, const char *run_folder);

/* Makes the template for @shape unless there is one for the present QEMU, guest system, agent and
 * host CPU, and gives its folder. The guest has @timeout_ms to answer. */
char *ws_templates_ensure(WsTemplates *templates, const WsVmShape *shape, gboolean is_confined,
                          guint timeout_ms, const WsProgress *progress, GCancellable *cancellable,
                          GError **error);

/* The folder of the template for @shape, or NULL if there is none yet. */
char *ws_templates_find(const WsTemplates *templates, const WsVmShape *shape);
