/* Runs a session to its end, joined to this process's descriptors. */
#pragma once
#include "client/cli/cli.h"
#include "common/protocol.h"

typedef struct {
    int fds[3];             /* by WsLane; stdin may be -1 for none */
    GString *captures[3];   /* if not NULL, output goes here instead */
    gsize capture_limit;    /* more than this in one of them is a failure */
    gboolean is_foreground; /* pass on signals, and give a terminal session this terminal */
} WsPlumbing;

/* If nobody reads its output any more, the command is ended as if by SIGPIPE. This is for the
 * last thing that a process does: the default main context must not run again. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_pump_run(WsCli *cli, const char *name, const WsSessionSpec *spec,
                     const WsPlumbing *plumbing, WsExit *out_ending, GError **error);

/* The size of this process's terminal, or 80 by 24. */
void ws_terminal_get_size(guint16 *out_columns, guint16 *out_rows);
