#include "devcontainer/discover.h"

#include <fcntl.h>
#include <string.h>

#include "common/fd.h"
#include "devcontainer/beneath.h"
#include "devcontainer/encoding.h"
#include "devcontainer/jsonc.h"
#include "devcontainer/names.h"

#define CONFIG_FOLDER ".devcontainer"
#define CONFIG_NAME "devcontainer.json"

/* One byte more than is allowed, to see that there is more. */
#define READ_LIMIT (WS_JSONC_MAX_BYTES + 1)

void
ws_config_file_free(WsConfigFile *file)
{
    if (file == NULL)
        return;
    g_free(file->path);
    g_free(file->text);
    g_free(file);
}

static WsConfigFile *
decode(const char *path, GBytes *bytes, GError **error)
{
    if (g_bytes_get_size(bytes) > WS_JSONC_MAX_BYTES)
        return ws_fail_null_at(error, ws_place_at(path, "", 0), "this is larger than %d MiB",
                               WS_JSONC_MAX_MIB);
    g_autoptr(WsConfigFile) file = g_new0(WsConfigFile, 1);
    file->path = g_strdup(path);
    file->text = ws_decode_text_file(path, bytes, error);
    return file->text == NULL ? NULL : g_steal_pointer(&file);
}

static WsConfigFile *
read_inside(const char *root, const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = ws_beneath_read(root, path, READ_LIMIT, error);
    return bytes == NULL ? NULL : decode(path, bytes, error);
}

/* The caller chose this file, so it may be anything that can be read, a pipe too. */
static WsConfigFile *
read_outside(const char *path, GError **error)
{
    ws_autofd int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return ws_fail_errno_null(error, "cannot open %s", path);
    g_autoptr(GBytes) bytes = ws_read_start(fd, path, READ_LIMIT, error);
    return bytes == NULL ? NULL : decode(path, bytes, error);
}

/* If the absolute @path passes through @root, by whatever name, gives it relative to @root. */
static char *
relative_to_root(const char *root, const char *path)
{
    for (const char *rest = path; *rest != '\0';) {
        rest = strchrnul(rest + 1, '/');
        g_autofree char *start = g_strndup(path, rest - path);
        g_autofree char *real = ws_real_path(start, NULL);
        const char *inside = real == NULL ? NULL : ws_path_below(real, root);
        if (inside != NULL)
            return *inside == '\0' ? g_strdup(*rest == '\0' ? "." : rest + 1)
                                   : g_strconcat(inside, rest, NULL);
    }
    return NULL;
}

static WsConfigFile *
read_explicit(const char *root, const char *path, GError **error)
{
    gboolean is_in_root =
        root != NULL && !g_path_is_absolute(path) && ws_beneath_exists(root, path);
    g_autofree char *named = g_canonicalize_filename(path, is_in_root ? root : NULL);
    g_autofree char *inner = g_build_filename(named, CONFIG_NAME, NULL);
    const char *absolute = g_file_test(inner, G_FILE_TEST_EXISTS) ? inner : named;
    g_autofree char *relative = root == NULL ? NULL : relative_to_root(root, absolute);
    return relative != NULL ? read_inside(root, relative, error) : read_outside(absolute, error);
}

static int
compare_paths(gconstpointer a, gconstpointer b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Adds each .devcontainer/NAME/devcontainer.json to @paths. */
static gboolean
list_named_configs(const char *root, GPtrArray *paths, GError **error)
{
    if (!ws_beneath_exists(root, CONFIG_FOLDER))
        return TRUE;
    g_autofree char *folder = ws_beneath_resolve(root, CONFIG_FOLDER, error);
    if (folder == NULL)
        return FALSE;
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
        return TRUE;
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    if (entries == NULL)
        return ws_fail_errno(error, "cannot list " CONFIG_FOLDER);

    for (const char *name; (name = g_dir_read_name(entries)) != NULL;) {
        g_autofree char *path = g_build_filename(CONFIG_FOLDER, name, CONFIG_NAME, NULL);
        if (ws_beneath_exists(root, path))
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
    g_ptr_array_sort(paths, compare_paths);
    return TRUE;
}

/* Gives NULL if there is no config. */
static gboolean
choose_path(const char *root, char **out_path, GError **error)
{
    static const char *const usual[] = {CONFIG_FOLDER "/" CONFIG_NAME, "." CONFIG_NAME};
    for (gsize i = 0; i < G_N_ELEMENTS(usual); i++) {
        if (ws_beneath_exists(root, usual[i])) {
            *out_path = g_strdup(usual[i]);
            return TRUE;
        }
    }

    g_autoptr(GPtrArray) paths = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    if (!list_named_configs(root, paths, error))
        return FALSE;
    if (paths->len > 1) {
        g_autofree char *list = g_strjoinv("\n  ", (GStrv)paths->pdata);
        return ws_fail(error, WS_ERROR_INVALID,
                       "the source has several configs; choose one with --config:\n  %s", list);
    }
    *out_path = paths->len == 0 ? NULL : g_strdup(paths->pdata[0]);
    return TRUE;
}

gboolean
ws_config_file_find(const char *folder, const char *explicit_path, WsConfigFile **out_file,
                    GError **error)
{
    g_autofree char *root = folder == NULL ? NULL : ws_real_path(folder, error);
    if (folder != NULL && root == NULL)
        return FALSE;

    g_autofree char *path = NULL;
    if (explicit_path == NULL && root != NULL && !choose_path(root, &path, error))
        return FALSE;
    if (explicit_path == NULL && path == NULL) {
        *out_file = NULL;
        return TRUE;
    }

    WsConfigFile *file =
        path != NULL ? read_inside(root, path, error) : read_explicit(root, explicit_path, error);
    if (file == NULL)
        return FALSE;
    *out_file = file;
    return TRUE;
}
