/* The job "setup": what builds and lifecycle commands report to their caller, kept for later. It
 * runs while any transcript of the workspace is open. A failure to keep it fails nothing. */
#pragma once
#include "workspaced/core/workspace.h"

typedef struct WsTranscript WsTranscript;

/* @task must outlive the transcript. It is NULL for work in the background. */
WsTranscript *ws_transcript_begin(WsWorkspace *workspace, const WsTask *task);

/* That task, but with all its progress written down too. */
const WsTask *ws_transcript_task(const WsTranscript *transcript);

WsWorkspace *ws_transcript_workspace(const WsTranscript *transcript);

/* Frees @transcript. @failure is NULL if all went well, and WS_ERROR_CANCELLED if it was cut short.
 */
void ws_transcript_end(WsTranscript *transcript, const GError *failure);

/* The same for `return`: takes @failure, passes it on to @error, and gives whether it was NULL. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_transcript_finish(WsTranscript *transcript, GError *failure, GError **error);
