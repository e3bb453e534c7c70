#include "common/places.h"

char *
ws_home_path(const char *name)
{
    const char *chosen = g_getenv("WORKSPACED_HOME");
    g_autofree char *home = chosen != NULL && *chosen != '\0'
                                ? g_canonicalize_filename(chosen, NULL)
                                : g_build_filename(g_get_user_state_dir(), "workspaced", NULL);
    return g_build_filename(home, name, NULL);
}

char *
ws_installed_path(WsInstalled part)
{
    static const char *const paths[] = {
        [WS_INSTALLED_CLIENT] = "workspace",
        [WS_INSTALLED_CLIENT_MODULE] = "../" WS_LIBEXECDIR "/workspace-files.so",
        [WS_INSTALLED_DAEMON] = "workspaced",
        [WS_INSTALLED_AGENT] = "../" WS_LIBEXECDIR "/workspaced-agent",
        [WS_INSTALLED_READER] = "../" WS_LIBEXECDIR "/workspaced-reader",
        [WS_INSTALLED_GATEWAY] = "../" WS_LIBEXECDIR "/workspaced-ssh-gateway",
        [WS_INSTALLED_GUEST] = "../lib/workspaced/guest",
        [WS_INSTALLED_AUDIT_RULES] = "../share/workspaced/audit-rules.json",
        [WS_INSTALLED_PRELOAD] = "../" WS_LIBEXECDIR "/qemu-preload.so",
    };
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(program != NULL ? program : "/usr/bin/workspace");
    return g_canonicalize_filename(paths[part], folder);
}
