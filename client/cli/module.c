/* The commands that handle the caller's files need libgit2 and libarchive. Loading those two, with
 * all that they use, would double what any other command costs to start. So they are in a module,
 * which calls back into this program. */
#include <dlfcn.h>

#include "client/cli/commands.h"
#include "common/error.h"
#include "common/places.h"

gboolean
ws_command_in_module(WsCli *cli, GError **error)
{
    g_autofree char *path = ws_installed_path(WS_INSTALLED_CLIENT_MODULE);
    g_autofree char *symbol = g_strconcat("ws_command_", cli->command->name, NULL);
    void *module = dlopen(path, RTLD_LAZY);
    WS_COMMAND((*run)) = module != NULL ? dlsym(module, symbol) : NULL;
    if (run == NULL)
        return ws_fail(error, WS_ERROR_UNAVAILABLE,
                       "a part of this program cannot be loaded (%s); install workspaced again",
                       dlerror());
    return run(cli, error);
}
