/* Which files of a build context a build can read. In doubt a file counts. */
#pragma once
#include "devcontainer/files.h"

/* The digest, as from ws_files_digest(), of what is in @folder that one of @sources names and that
 * the .dockerignore text @ignored does not hide. @sources are as COPY has them, unquoted; "." names
 * all. */
char *ws_context_digest(WsFiles *files, const char *folder, const char *const *sources,
                        const char *ignored, GError **error);
