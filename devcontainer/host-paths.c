#include "devcontainer/host-paths.h"

#include <string.h>

#include "devcontainer/names.h"

char *
ws_host_top(const WsPlan *plan)
{
    char *top = ws_normal_path(plan->local_folder);
    return top != NULL ? top : g_strconcat("/(source)/", plan->folder_name, NULL);
}

/* What follows ${localWorkspaceFolder} at the start of @path, even if that is a URL. */
static const char *
after_origin(const WsPlan *plan, const char *path)
{
    const char *origin = plan->local_folder;
    if (*origin == '\0' || !g_str_has_prefix(path, origin))
        return NULL;
    const char *rest = path + strlen(origin);
    return *rest == '\0' || *rest == '/' ? rest : NULL;
}

char *
ws_host_path(const WsPlan *plan, const char *base, const char *path)
{
    g_autofree char *top = ws_host_top(plan);
    const char *rest = after_origin(plan, path);
    g_autofree char *whole = rest != NULL   ? g_strconcat(top, rest, NULL)
                             : *path == '/' ? g_strdup(path)
                             : *base == '/' ? g_build_filename(base, path, NULL)
                                            : g_build_filename(top, base, path, NULL);
    return ws_normal_path(whole);
}

char *
ws_source_path(const WsPlan *plan, const char *base, const char *path)
{
    g_autofree char *top = ws_host_top(plan);
    g_autofree char *whole = ws_host_path(plan, base, path);
    const char *inside = whole != NULL ? ws_path_below(whole, top) : NULL;
    return inside == NULL ? NULL : g_strdup(*inside == '\0' ? "." : inside);
}

char *
ws_config_folder(const WsPlan *plan)
{
    return g_path_get_dirname(plan->config_path != NULL ? plan->config_path : ".");
}
