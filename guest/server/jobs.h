/* The agent's jobs. They belong to no stream, so they outlast any connection. Each keeps its state
 * and the last of its output until the host has it forgotten. */
#pragma once
#include "common/channel.h"
#include "guest/server/container.h"

typedef struct WsJobs WsJobs;

/* Lives as long as the process. */
WsJobs *ws_jobs_new(WsChildren *children);

/* Serves any of the WS_MESSAGE_JOB_* requests. @container is NULL if none runs. Takes @stream on
 * success. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_jobs_serve(WsJobs *jobs, WsContainer *container, WsStream *stream, WsMessageKind kind,
                       GVariant *request, GError **error);

/* While the container is being stopped, a job that ends is lost with it. */
void ws_jobs_set_doomed(WsJobs *jobs, gboolean are_doomed);
