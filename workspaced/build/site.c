/* The functions of builder.h on a WsBuildSite. */
#include "common/error.h"
#include "common/files.h"
#include "common/places.h"
#include "devcontainer/names.h"
#include "devcontainer/plan.h"
#include "workspaced/build/builder.h"

int
ws_build_site_open_scratch(const WsBuildSite *site, GError **error)
{
    return ws_open_unnamed_file(site->scratch_folder, error);
}

WsImage *
ws_build_site_get_image(const WsBuildSite *site, const char *name, GError **error)
{
    if (g_strcmp0(name, site->granted_image) != 0 &&
        (!ws_is_registry_image(name) || ws_is_host_image(name)))
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "\"%.200s\" is not the name of an image in a registry", name);
    g_autofree char *guest = ws_installed_path(WS_INSTALLED_GUEST);
    g_autofree char *built_in = g_strconcat("oci:", guest, "/base", NULL);
    gboolean is_built_in =
        g_str_equal(name, WS_BUILTIN_IMAGE) || g_str_equal(name, WS_BUILTIN_IMAGE ":latest");
    WsImageRequest request = {is_built_in ? built_in : name, site->scratch_folder, site->pull};
    return ws_image_get(site->store, &request, site->progress, site->cancellable, error);
}
