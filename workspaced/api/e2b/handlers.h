/* The handlers of E2B's routes. Each turns a call into calls of the core. */
#pragma once
#include "workspaced/api/e2b/call.h"

#define WS_E2B_HANDLER(name) gboolean name(WsE2bCall *call, GError **error)

/* creation.c */
WS_E2B_HANDLER(ws_e2b_create);
WS_E2B_HANDLER(ws_e2b_fork);

/* lifetime.c */
WS_E2B_HANDLER(ws_e2b_info);
WS_E2B_HANDLER(ws_e2b_health);
WS_E2B_HANDLER(ws_e2b_connect);
WS_E2B_HANDLER(ws_e2b_set_timeout);
WS_E2B_HANDLER(ws_e2b_pause);
WS_E2B_HANDLER(ws_e2b_kill);

/* listing.c */
WS_E2B_HANDLER(ws_e2b_list);
WS_E2B_HANDLER(ws_e2b_list_snapshots);

/* snapshots.c */
WS_E2B_HANDLER(ws_e2b_snapshot);
WS_E2B_HANDLER(ws_e2b_delete_snapshot);

/* process-streams.c */
WS_E2B_HANDLER(ws_e2b_start);
WS_E2B_HANDLER(ws_e2b_attach);

/* processes.c */
WS_E2B_HANDLER(ws_e2b_list_processes);
WS_E2B_HANDLER(ws_e2b_send_input);
WS_E2B_HANDLER(ws_e2b_stream_input);
WS_E2B_HANDLER(ws_e2b_close_input);
WS_E2B_HANDLER(ws_e2b_resize);
WS_E2B_HANDLER(ws_e2b_signal);

/* files.c */
WS_E2B_HANDLER(ws_e2b_stat);
WS_E2B_HANDLER(ws_e2b_list_folder);
WS_E2B_HANDLER(ws_e2b_make_folder);
WS_E2B_HANDLER(ws_e2b_move);
WS_E2B_HANDLER(ws_e2b_remove);

/* transfers.c */
WS_E2B_HANDLER(ws_e2b_download);
WS_E2B_HANDLER(ws_e2b_upload);

/* watches.c */
WS_E2B_HANDLER(ws_e2b_watch);
WS_E2B_HANDLER(ws_e2b_add_watcher);
WS_E2B_HANDLER(ws_e2b_poll_watcher);
WS_E2B_HANDLER(ws_e2b_remove_watcher);
