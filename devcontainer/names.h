/* The rules for the paths and names in a plan. All of it is lexical: no file is looked at. */
#pragma once
#include <glib.h>

/* The folder name of a source that has no usable one. */
#define WS_DEFAULT_FOLDER_NAME "workspace"

gboolean ws_has_control_character(const char *text);

/* Whether @name is one component of a path, and neither "." nor "..". */
gboolean ws_is_folder_name(const char *name);

/* @path with no ".", ".." or spare slash; NULL unless it is an absolute path of a legal length. */
char *ws_normal_path(const char *path);

/* Whether ws_normal_path() leaves @path as it is. */
gboolean ws_is_normal_path(const char *path);

/* Whether @path is "." or is relative, with no ".", ".." or spare slash. */
gboolean ws_is_source_path(const char *path);

/* The rest of @path after @folder, which is "" if they are equal, or NULL if @path lies elsewhere.
 * Both must be normal. */
const char *ws_path_below(const char *path, const char *folder);

/* Whether a source can be put at the normal @path without hiding what the system needs. */
gboolean ws_is_source_target(const char *path);

/* Whether @image is [HOST[:PORT]/]PATH[:TAG][@DIGEST], and cannot be taken for anything else. */
gboolean ws_is_registry_image(const char *image);

/* Whether @image starts as a reference to the host's own files or engine does: "oci:", say. */
gboolean ws_is_host_image(const char *image);

/* Whether @name can be that of a Compose service, or of a host. */
gboolean ws_is_service_name(const char *name);

/* Whether @entry is NAME=VALUE for a file in /proc/sys. */
gboolean ws_is_sysctl(const char *entry);

/* @text as a message shows the value of a flag, which will be pasted into a shell. */
char *ws_shell_word(const char *text);
