/* Whether VMs run on KVM. That /dev/kvm opens proves nothing: on some nested hosts QEMU runs, and
 * the guest never does. So a guest is booted, with a deadline. */
#pragma once
#include "workspaced/runtime/microvm/template.h"

/* Fails with the reason why KVM cannot be used, or with WS_ERROR_CANCELLED. A guest that did not
 * answer is remembered in the file @verdict_path until the host reboots. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_kvm_probe(WsTemplates *templates, const char *verdict_path, gboolean is_confined,
                      const WsProgress *progress, GCancellable *cancellable, GError **error);
