/* Finding and reading a source's devcontainer.json. */
#pragma once
#include <glib.h>

typedef struct {
    char *path; /* as the user would name it: relative to the source if it lies inside */
    char *text; /* UTF-8, with no BOM and no NUL */
} WsConfigFile;

void ws_config_file_free(WsConfigFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsConfigFile, ws_config_file_free)

/* Reads the config of the source in @folder (which may be NULL), or gives NULL if it has none.
 * The places are .devcontainer/devcontainer.json, .devcontainer.json, and a single
 * .devcontainer/NAME/devcontainer.json; several of the last kind are an error that lists them.
 *
 * @explicit_path, if not NULL, names the file instead, or its folder. A relative one is looked for
 * in @folder, then in the current folder. No link in @folder is followed out of it. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_config_file_find(const char *folder, const char *explicit_path, WsConfigFile **out_file,
                             GError **error);
