/* Passes this process's stdin on to a job, from threads that live until the process ends. */
#pragma once
#include "client/server.h"
#include "common/json.h"

/* @path is the job's route. If the job @has_terminal, this one is made raw until the process ends,
 * its size is passed on, and Ctrl-] ends the process. With @passes_end, the end of stdin is the end
 * of the job's. */
void ws_job_input_start(const WsServer *server, const char *path, gboolean has_terminal,
                        gboolean passes_end);
