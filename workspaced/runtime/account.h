/* What one user's VMs may have together. */
#pragma once
#include <glib.h>

typedef struct {
    guint64 cpus;
    guint64 memory;
} WsLoad;

typedef struct {
    char *user; /* NULL if the VM counts for nobody */
    guint64 max_cpus;
    guint64 max_memory;
} WsAccount;

void ws_account_clear(WsAccount *account);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsAccount, ws_account_clear)

/* Fails with WS_ERROR_EXHAUSTED, or with WS_ERROR_TOO_LARGE if @asked alone is too much. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_account_check(const WsAccount *account, const WsLoad *used, const WsLoad *asked,
                          GError **error);
