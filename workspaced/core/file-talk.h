/* The daemon's side of one request about live files, part by part: see common/file-wire.h. */
#pragma once
#include "workspaced/core/live-files.h"

typedef struct WsFileTalk WsFileTalk;

/* @kind is one of the two kinds of session for files, and @words its argv. */
WsFileTalk *ws_file_talk_open(const WsFileSite *site, WsSessionKind kind, const char *const *words,
                              GError **error);

/* Waits until the monotonic @deadline_us for the next part, which must be of the kind @expected;
 * or END, if it @may_end. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_file_talk_hear(WsFileTalk *talk, WsFilePartKind expected, gboolean may_end,
                           gint64 deadline_us, WsFilePart *out_part, GError **error);

/* Sends @parts, and empties it. It fails early if the agent has. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_file_talk_say(WsFileTalk *talk, GByteArray *parts, GError **error);

/* Notes for the timeline that the request has succeeded. */
void ws_file_talk_succeed(WsFileTalk *talk);

/* Ends the agent's process, if that still runs. */
void ws_file_talk_free(WsFileTalk *talk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsFileTalk, ws_file_talk_free)
