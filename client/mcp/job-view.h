/* A job and a page of its output, as a model reads them. The daemon keeps the output, so any part
 * of it can be asked for again by its offset. */
#pragma once
#include "client/mcp/call.h"

/* The line that says how @job is, with no newline. */
char *ws_job_describe_state(json_object *job);

/* These two append to @call->out. The first gives the output from @offset on. The second gives all
 * of it if that fits, and else its start and its end. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_job_view_from(WsMcpCall *call, json_object *job, gint64 offset, GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_job_view_ends(WsMcpCall *call, json_object *job, GError **error);

/* The last line that it has printed, or "". */
char *ws_job_last_line(WsMcpCall *call, const char *id);
