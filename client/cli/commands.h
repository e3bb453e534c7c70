/* The commands of the table in main.c. */
#pragma once
#include "client/cli/cli.h"

#define WS_COMMAND(name) gboolean name(WsCli *cli, GError **error)

/* Loads the module, and runs the one of the five below that has the command's name. */
WS_COMMAND(ws_command_in_module);
WS_COMMAND(ws_command_up);
WS_COMMAND(ws_command_plan);
WS_COMMAND(ws_command_cp);
WS_COMMAND(ws_command_fetch);
WS_COMMAND(ws_command_mcp);

WS_COMMAND(ws_command_list);
WS_COMMAND(ws_command_status);
WS_COMMAND(ws_command_start);
WS_COMMAND(ws_command_stop);
WS_COMMAND(ws_command_suspend);
WS_COMMAND(ws_command_delete);
WS_COMMAND(ws_command_rebuild);
WS_COMMAND(ws_command_update);
WS_COMMAND(ws_command_exec);
WS_COMMAND(ws_command_run);
WS_COMMAND(ws_command_job);
WS_COMMAND(ws_command_ssh);
WS_COMMAND(ws_command_ssh_config);
WS_COMMAND(ws_command_ssh_proxy);
WS_COMMAND(ws_command_checkpoint);
WS_COMMAND(ws_command_log);
WS_COMMAND(ws_command_diff);
WS_COMMAND(ws_command_show);
WS_COMMAND(ws_command_rollback);
WS_COMMAND(ws_command_revert);
WS_COMMAND(ws_command_restore);
WS_COMMAND(ws_command_fork);
WS_COMMAND(ws_command_audit);
WS_COMMAND(ws_command_bisect);
WS_COMMAND(ws_command_events);
WS_COMMAND(ws_command_export);
WS_COMMAND(ws_command_import);
WS_COMMAND(ws_command_usage);
WS_COMMAND(ws_command_prune);
WS_COMMAND(ws_command_fsck);
WS_COMMAND(ws_command_backup);
WS_COMMAND(ws_command_egress);
WS_COMMAND(ws_command_secret);
WS_COMMAND(ws_command_forward);
WS_COMMAND(ws_command_user);
WS_COMMAND(ws_command_share);
WS_COMMAND(ws_command_key);
WS_COMMAND(ws_command_token);
WS_COMMAND(ws_command_e2b_env);
WS_COMMAND(ws_command_login);
WS_COMMAND(ws_command_logout);
WS_COMMAND(ws_command_doctor);
WS_COMMAND(ws_command_daemon);
