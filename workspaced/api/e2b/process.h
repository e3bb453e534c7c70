/* A process of E2B's is a job. Its memo holds what the SDK asked for. */
#pragma once
#include "common/job.h"
#include "workspaced/api/e2b/call.h"

typedef struct {
    GStrv argv;
    GStrv env;
    char *folder; /* these two are "" for none */
    char *tag;
    gboolean has_input;
} WsE2bProcess;

void ws_e2b_process_clear(WsE2bProcess *process);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsE2bProcess, ws_e2b_process_clear)

/* Not a floating reference. */
GVariant *ws_e2b_process_to_memo(const WsE2bProcess *process);

/* For a job with no memo, what its command line tells. */
WsE2bProcess ws_e2b_process_of(const WsJob *job);

/* Whether the SDK can see @job. */
gboolean ws_e2b_process_is_listed(const WsJob *job);

/* The running job that the member "process" of @request selects. It finishes @request. */
WsJob *ws_e2b_process_select(const WsE2bCall *call, WsJsonReader *request, GError **error);
