/* Unpacking the tar file of git-fetch.h. */
#pragma once
#include <gio/gio.h>

#define WS_GIT_MAX_BRANCHES 2000

/* Writes the objects to the repository in @folder. Gives the id that each branch and HEAD state, by
 * their names, neither of which is checked. No name of a branch becomes a path. */
GHashTable *ws_git_take_in(GInputStream *tar, const char *folder, GError **error);
