/* Prints the changes of a diff so that they can be read after a package install. */
#pragma once
#include "common/json.h"

/* Every change of the array @changes, one on a line. */
void ws_print_changes(json_object *changes);

/* The same, but a big folder is one line with counts. A folder that one of @opened (which may be
 * NULL) names is not, and neither are those above it. Gives how many changes were left out. */
gsize ws_print_changes_folded(json_object *changes, const char *const *opened);

/* The same, appended to @out. */
gsize ws_describe_changes_folded(GString *out, json_object *changes, const char *const *opened);
