/* Prints what a job has printed, from the daemon's copy. */
#pragma once
#include "client/cli/cli.h"

typedef struct {
    const char *path;   /* the job's route */
    const char *offset; /* these two say where to start, and may be NULL */
    const char *tail;
    gboolean follows; /* until the job ends */
    gboolean is_raw;  /* even a terminal gets the bytes as they are */
} WsJobPrinting;

/* Gives the job as it was last seen. That may still be running, if nobody reads any more. */
json_object *ws_job_output_print(WsCli *cli, const WsJobPrinting *printing, GError **error);
