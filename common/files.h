/* The host's own files and folders. All of these block. */
#pragma once
#include <dirent.h>
#include <glib.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

/* The next name in @folder other than "." and "..", borrowed; or NULL. */
const char *ws_folder_next(DIR *folder);

/* Makes @path and its parents, private to the user. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_make_folder(const char *path, GError **error);

/* Removes @path and all below it, following no link. A missing @path is no failure. */
gboolean ws_remove_tree(const char *path, GError **error);

/* The space that @path and all below it take, following no link; 0 for what cannot be seen. */
guint64 ws_space_of(const char *path);

/* Syncs the file at @path, then the folder that names it. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_sync_file(const char *path, GError **error);

/* Replaces @path, durably and atomically, with a file that is private to the user. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_publish_file(const char *path, const char *text, GError **error);

/* A file with no name in @folder, for reading and writing; or -1. */
int ws_open_unnamed_file(const char *folder, GError **error);

/* The path of a temporary folder. `g_autoptr(WsScratch)` removes it with its contents. */
typedef char WsScratch;
WsScratch *ws_scratch_new(const char *parent, GError **error);
void ws_scratch_free(WsScratch *path);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsScratch, ws_scratch_free)
