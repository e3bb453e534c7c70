/* What Docker says of a service's container, and whether that is what is waited for. */
#pragma once
#include "devcontainer/compose.h"

/* For `docker container inspect`. */
#define WS_SERVICE_STATE_FORMAT                                                                    \
    "--format={{.Name}} {{.State.Status}} {{.State.ExitCode}} "                                    \
    "{{with index .State \"Health\"}}{{.Status}}{{else}}none{{end}}"

typedef enum {
    WS_SERVICE_READY,
    WS_SERVICE_PENDING,
    WS_SERVICE_FAILED,
    WS_SERVICE_UNSTARTED, /* perhaps because of another */
} WsServiceVerdict;

/* @states is what that command printed. Unless it is ready, *@out_fault is set to what can follow
 * the service's name in a message. */
WsServiceVerdict ws_service_judge(const char *states, const char *container, WsCondition condition,
                                  char **out_fault);
