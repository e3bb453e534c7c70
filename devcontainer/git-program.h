/* Running the caller's own git. It is never run in a repository that came from elsewhere. */
#pragma once
#include <gio/gio.h>

typedef struct {
    const char *folder;     /* the current one for git; NULL for ours */
    const char *git_folder; /* the repository; NULL to have git look for it */
    const char *input;      /* or NULL */
    gboolean is_bounded;    /* for hostile objects: limits its memory and the size of its files */
} WsGitCall;

/* Runs git with the NULL-terminated arguments, with no hook and no question on the terminal, and
 * gives its output. A status other than 0 is an error that quotes what it said. */
G_GNUC_NULL_TERMINATED
char *ws_git_run(const WsGitCall *call, GError **error, ...);
