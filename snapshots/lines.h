/* Texts compared and merged line by line, with libgit2. None has a NUL byte. */
#pragma once
#include <glib.h>

/* Appends the hunks of a unified diff. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_lines_append_diff(GString *out, const char *old, const char *new, GError **error);

/* *@out_text is @present without what changed from @before to @after, or NULL on a conflict.
 *
 * This is a three-way merge that goes one step further than git's: lines that were only inserted
 * are taken out even if later ones touch them, as when two commands append to one file. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_lines_undo(const char *before, const char *after, const char *present, char **out_text,
                       GError **error);
