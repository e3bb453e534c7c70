/* How Compose is asked for a project's model, and what its answer depends on. */
#pragma once
#include "devcontainer/plan.h"

typedef struct {
    GStrv files;     /* paths as in build.h; empty for Compose's default */
    GStrv arguments; /* for `docker compose`, which runs in the source's top */
    GStrv env;       /* all the variables that the files may see */
    char *input;     /* its stdin: a Compose file that lies beneath the others */
} WsComposeQuery;

/* For a plan with Compose. A file that the source lacks is WS_ERROR_NOT_FOUND. */
WsComposeQuery *ws_compose_query_new(const WsPlan *plan, WsFiles *files, GError **error);
void ws_compose_query_free(WsComposeQuery *query);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsComposeQuery, ws_compose_query_free)

/* The SHA-256, in hex, of @query and of each file that Compose could read for it, when it sees the
 * source at @source_folder. In doubt the whole source counts. @files is of a tar file. */
char *ws_compose_query_digest(const WsComposeQuery *query, WsFiles *files,
                              const char *source_folder, GError **error);
