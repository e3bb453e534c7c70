#include "devcontainer/hook.h"

const char *
ws_hook_name(WsHook hook)
{
    static const char *const names[WS_HOOK_COUNT] = {
        [WS_HOOK_INITIALIZE] = "initializeCommand",
        [WS_HOOK_ON_CREATE] = "onCreateCommand",
        [WS_HOOK_UPDATE_CONTENT] = "updateContentCommand",
        [WS_HOOK_POST_CREATE] = "postCreateCommand",
        [WS_HOOK_POST_START] = "postStartCommand",
        [WS_HOOK_POST_ATTACH] = "postAttachCommand",
    };
    g_assert(hook < WS_HOOK_COUNT);
    return names[hook];
}

static void
command_free(gpointer data)
{
    WsCommand *command = data;
    g_free(command->label);
    g_strfreev(command->argv);
    g_free(command);
}

GPtrArray *
ws_step_new(void)
{
    return g_ptr_array_new_with_free_func(command_free);
}

void
ws_step_take(GPtrArray *step, char *label, GStrv argv)
{
    WsCommand *command = g_new(WsCommand, 1);
    command->label = label;
    command->argv = argv;
    g_ptr_array_add(step, command);
}
