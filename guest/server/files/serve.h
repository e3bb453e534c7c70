/* Requests about live files (common/file-wire.h). Each has a process of its own, which needs no
 * program of the image. */
#pragma once
#include "common/protocol.h"

/* Before the process joins the container: a file for what @spec is to write, or -1. */
int ws_files_open_spool(const WsSessionSpec *spec);

/* After that, still as root: becomes the user, answers on stdout, and gives the exit status. */
int ws_files_serve(const WsSessionSpec *spec, int spool_fd);
