/* The functions of builder.h on a WsBuildSite. */
#include "common/error.h"
#include "common/files.h"
#include "common/image-name.h"
#include "common/places.h"
#include "devcontainer/names.h"
#include "devcontainer/plan.h"
#include "workspaced/build/builder.h"
#include "workspaced/build/registries.h"
#include "workspaced/build/registry-proxy.h"

int
ws_build_site_open_scratch(const WsBuildSite *site, GError **error)
{
    return ws_open_unnamed_file(site->scratch_folder, error);
}

static gboolean
is_set(const char *variable)
{
    const char *value = g_getenv(variable);
    return value != NULL && *value != '\0';
}

/* If the operator has given skopeo a proxy, the daemon may have no other way out. */
static gboolean
admit_registry(const char *registry, const char **out_proxy, gconstpointer site, GError **error)
{
    const WsEgressSettings *settings = ws_gate_settings(((const WsBuildSite *)site)->gate);
    gboolean has_proxy = is_set("HTTPS_PROXY") || is_set("https_proxy");
    return ws_registry_check(registry, settings, error) &&
           (has_proxy || (*out_proxy = ws_registry_proxy_url(settings, error)) != NULL);
}

WsImageAccess
ws_build_site_access(const WsBuildSite *site)
{
    return (WsImageAccess){site->user, site->grants->logins,
                           site->grants->is_trusted ? NULL : admit_registry, site};
}

WsImage *
ws_build_site_get_image(const WsBuildSite *site, const char *name, GError **error)
{
    if (g_strcmp0(name, site->granted_image) != 0 &&
        (!ws_is_registry_image(name) || ws_is_host_image(name)))
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "\"%.200s\" is not the name of an image in a registry", name);
    if (ws_image_is_path(name) && !site->grants->reads_host)
        return ws_fail_null(error, WS_ERROR_DENIED,
                            "%.200s is a path on the server, which only the daemon's own account "
                            "may name; give --image to the workspace command, which uploads it",
                            name);
    g_autofree char *guest = ws_installed_path(WS_INSTALLED_GUEST);
    g_autofree char *built_in = g_strconcat("oci:", guest, "/base", NULL);
    gboolean is_built_in =
        g_str_equal(name, WS_BUILTIN_IMAGE) || g_str_equal(name, WS_BUILTIN_IMAGE ":latest");
    WsImageAccess access = ws_build_site_access(site);
    WsImageRequest request = {
        .reference = is_built_in ? built_in : name,
        .scratch_folder = site->scratch_folder,
        .pull = site->pull,
        .access = is_built_in ? NULL : &access,
        .upload = site->grants->upload_fd >= 0 ? &site->grants->upload_fd : NULL,
        .upload_limit = site->disk_size,
    };
    return ws_image_get(site->store, &request, site->progress, site->cancellable, error);
}
