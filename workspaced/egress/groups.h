/* What the @groups stand for. @custom has the operator's, as a GStrv of rules by name; one of them
 * takes the place of a built-in group of that name. */
#pragma once
#include "workspaced/egress/rule.h"

/* Whether @text is a rule whose groups all exist. Does no I/O. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_groups_check(GHashTable *custom, const char *text, GError **error);

/* Adds the rule @text to @rules, or what it stands for. It may ask a package manager, and block. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_groups_expand(GHashTable *custom, const char *text, GPtrArray *rules, GError **error);
