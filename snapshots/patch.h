/* A change as a unified diff in git's form, which `git apply` and `patch -p1` take. */
#pragma once
#include "snapshots/diff.h"

/* The file is named by @change's path. What that form cannot say, such as a new owner or a change
 * to a folder, is in lines that start with "# ", which both programs skip. A binary file is only
 * named, as by `git diff`, and `git apply` needs to be told to exclude it. */
G_GNUC_WARN_UNUSED_RESULT
char *ws_patch_format(WsStore *store, const WsChange *change, GError **error);

/* Appends such a diff of two versions of the text file @path. @before may be NULL. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_patch_append_texts(GString *out, const char *path, const char *before,
                               const char *after, GError **error);
