/* The Model Context Protocol over a pair of descriptors. The main loop reads and writes them, and
 * each call of a tool has a thread. */
#pragma once
#include "client/mcp/session.h"

/* Serves until @in_fd ends, @out_fd breaks, or a signal asks it to stop. It then cancels the calls
 * that are under way, and returns once they have ended; if they will not, it ends the process. */
void ws_mcp_serve(WsMcpSession *session, int in_fd, int out_fd);
