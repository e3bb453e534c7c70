#include "common/sandbox.h"

#include "common/process.h"

gboolean
ws_sandbox_begin(GStrvBuilder *argv, GError **error)
{
    static const char *const system_paths[] = {"/usr", "/lib", "/lib64", "/etc/ld.so.cache"};
    g_autofree char *bwrap = ws_program_find("bwrap", error);
    if (bwrap == NULL)
        return FALSE;

    /* --unshare-all only tries for a user namespace; --unshare-user insists. */
    g_strv_builder_add_many(argv, bwrap, "--unshare-all", "--unshare-user", "--disable-userns",
                            "--cap-drop", "ALL", "--clearenv", "--chdir", "/", NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(system_paths); i++)
        g_strv_builder_add_many(argv, "--ro-bind-try", system_paths[i], system_paths[i], NULL);
    return TRUE;
}

gboolean
ws_sandbox_check(GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (!ws_sandbox_begin(builder, error))
        return FALSE;
    g_strv_builder_add_many(builder, "--", "/usr/bin/true", NULL);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    return ws_process_run((const char *const *)argv, NULL, NULL, error);
}
