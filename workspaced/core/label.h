/* Why a checkpoint was made. */
#pragma once
#include <glib.h>

typedef enum {
    WS_CAUSE_MANUAL,
    WS_CAUSE_SET_UP,   /* "base" and "created" */
    WS_CAUSE_ROLLBACK, /* the state that a rollback left */
    WS_CAUSE_RECOVERY, /* what a revert, a restore or a --keep made */

    /* The automatic ones, which retention thins. */
    WS_CAUSE_EXEC,
    WS_CAUSE_SSH,
    WS_CAUSE_COPY,
    WS_CAUSE_HOOK,
    WS_CAUSE_TIMER,
    WS_CAUSE_STOP,
    WS_CAUSE_SUSPEND,
    WS_CAUSE_OPERATION, /* a fork, an audit or the like needed the present as a checkpoint */
    WS_CAUSE_COUNT,
} WsCause;

const char *ws_cause_name(WsCause cause);

/* An unknown name gives WS_CAUSE_MANUAL, which is never thinned. */
WsCause ws_cause_from_name(const char *name);

static inline gboolean
ws_cause_is_automatic(WsCause cause)
{
    return cause >= WS_CAUSE_EXEC;
}

#define WS_MAX_MESSAGE_LENGTH 4096

typedef struct {
    WsCause cause;
    const char *message; /* UTF-8 */
    const char *command; /* the command lines behind it, in UTF-8; or NULL */
} WsLabel;

/* @argv as a line that a shell would split again, in UTF-8, and cut short if it is long. */
char *ws_command_line_of(const char *const *argv);

/* The same for what is a line already. */
char *ws_command_line_tidy(const char *line);
