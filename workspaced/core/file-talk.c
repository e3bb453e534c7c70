#include "workspaced/core/file-talk.h"

#include <limits.h>
#include <string.h>

#include "common/error.h"
#include "common/fd.h"
#include "workspaced/core/live-session.h"

struct WsFileTalk {
    WsLiveSession *session;
    WsCallStep step;
    gsize heard;     /* how much of the step's output has been read */
    GString *excuse; /* the last of its stderr */
};

static gboolean
check_words(const char *const *words, GError **error)
{
    for (; *words != NULL; words++) {
        if (**words == '\0' || strlen(*words) >= PATH_MAX)
            return ws_fail(error, WS_ERROR_INVALID, "a path must have 1 to %d bytes", PATH_MAX - 1);
    }
    return TRUE;
}

WsFileTalk *
ws_file_talk_open(const WsFileSite *site, WsSessionKind kind, const char *const *words,
                  GError **error)
{
    if (!check_words(words, error))
        return NULL;
    WsSessionSpec spec = {
        .kind = kind, .argv = g_strdupv((GStrv)words), .user = g_strdup(site->user)};
    WsLiveSession *session = ws_live_session_open(site->task, site->name, &spec, error);
    if (session == NULL)
        return NULL;
    WsFileTalk talk = {.session = session,
                       .step = {.output = g_byte_array_new(), .errors = g_byte_array_new()},
                       .excuse = g_string_new(NULL)};
    return g_memdup2(&talk, sizeof talk);
}

/* An agent that does not know the kind of session says so on stderr. */
static gboolean
explain_silence(WsFileTalk *talk, GError **error)
{
    const WsExit *ending = &talk->step.ending;
    const char *said = g_strchomp(talk->excuse->str);
    if (ending->status == WS_STATUS_OWN_FAILURE && strstr(said, "too old") != NULL)
        return ws_fail(error, WS_ERROR_UNSUPPORTED,
                       "the workspace's agent is too old for this; stop and start the workspace");
    return ws_fail(error, WS_ERROR_FAILED, "the process for files ended with status %u%s%s",
                   ending->status, *said != '\0' ? ": " : "", said);
}

static gboolean
move_on(WsFileTalk *talk, gint64 deadline_us, GError **error)
{
    WsCallStep *step = &talk->step;
    if (step->is_over)
        return explain_silence(talk, error);
    g_byte_array_remove_range(step->output, 0, talk->heard);
    talk->heard = 0;
    if (!ws_live_session_step(talk->session, step, deadline_us, error))
        return FALSE;
    if (step->errors->len == 0)
        return TRUE;
    ws_call_keep_tail((const char *)step->errors->data, step->errors->len, talk->excuse);
    g_byte_array_set_size(step->errors, 0);
    /* Else a guest could put the deadline off for ever, by always having more to say. */
    return g_get_monotonic_time() < deadline_us ||
           ws_fail(error, WS_ERROR_TIMED_OUT, "there was no answer in time");
}

gboolean
ws_file_talk_hear(WsFileTalk *talk, WsFilePartKind expected, gboolean may_end, gint64 deadline_us,
                  WsFilePart *out_part, GError **error)
{
    const GByteArray *output = talk->step.output;
    for (;;) {
        if (output->len > talk->heard &&
            !ws_file_part_parse(output->data + talk->heard, output->len - talk->heard, out_part,
                                error)) {
            ws_live_session_settle(talk->session, (WsExit){.status = 1});
            return FALSE;
        }
        if (out_part->kind != WS_FILE_PART_NONE)
            break;
        if (!move_on(talk, deadline_us, error))
            return FALSE;
    }
    talk->heard += out_part->size;
    return out_part->kind == expected || (may_end && out_part->kind == WS_FILE_PART_END) ||
           ws_fail(error, WS_ERROR_CORRUPT, "the guest gave the wrong kind of answer");
}

gboolean
ws_file_talk_say(WsFileTalk *talk, GByteArray *parts, GError **error)
{
    WsCallStep *step = &talk->step;
    step->input = parts->data;
    step->input_size = parts->len;
    gboolean is_well = TRUE;
    while (is_well && step->input_size > 0) {
        gint64 deadline_us = ws_deadline_in(WS_DISK_TIMEOUT_MS);
        g_auto(WsFilePart) part = {0};
        /* Before the end, the agent has nothing to say but that it has failed. */
        is_well =
            step->output->len > talk->heard
                ? ws_file_talk_hear(talk, WS_FILE_PART_FAILURE, FALSE, deadline_us, &part, error)
                : move_on(talk, deadline_us, error);
    }
    step->input = NULL;
    step->input_size = 0;
    g_byte_array_set_size(parts, 0);
    return is_well;
}

void
ws_file_talk_succeed(WsFileTalk *talk)
{
    ws_live_session_settle(talk->session, (WsExit){0});
}

void
ws_file_talk_free(WsFileTalk *talk)
{
    ws_live_session_free(talk->session);
    g_byte_array_unref(talk->step.output);
    g_byte_array_unref(talk->step.errors);
    g_string_free(talk->excuse, TRUE);
    g_free(talk);
}
