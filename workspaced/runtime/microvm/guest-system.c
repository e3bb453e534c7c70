#include "workspaced/runtime/microvm/guest-system.h"

#include <stdlib.h>

#include "common/error.h"
#include "common/places.h"

static gboolean
has_file(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

const char *
ws_guest_system_find(GError **error)
{
    g_autofree char *link = ws_installed_path(WS_INSTALLED_GUEST);
    g_autofree char *folder = realpath(link, NULL);
    if (folder != NULL && has_file(folder, "vmlinux") && has_file(folder, "system.img"))
        return g_intern_string(folder);
    g_autofree char *command = ws_installed_path(WS_INSTALLED_GUEST_COMMAND);
    return ws_fail_null(error, WS_ERROR_UNAVAILABLE, "there is no guest system in %s; run: %s",
                        link, command);
}

static char *
read_id(const char *path)
{
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

gboolean
ws_guest_system_check_current(GError **error)
{
    const char *folder = ws_guest_system_find(error);
    if (folder == NULL)
        return FALSE;
    g_autofree char *built_path = g_build_filename(folder, "id", NULL);
    g_autofree char *wanted_path = ws_installed_path(WS_INSTALLED_GUEST_RECIPE_ID);
    g_autofree char *built = read_id(built_path);
    g_autofree char *wanted = read_id(wanted_path);
    g_autofree char *command = ws_installed_path(WS_INSTALLED_GUEST_COMMAND);
    return g_strcmp0(built, wanted) == 0 ||
           ws_fail(error, WS_ERROR_UNSUPPORTED,
                   "the guest system was built for another version of workspaced; run: %s",
                   command);
}
