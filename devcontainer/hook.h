/* Lifecycle commands. */
#pragma once
#include <glib.h>

/* In the order in which they run. */
typedef enum {
    WS_HOOK_INITIALIZE,
    WS_HOOK_ON_CREATE,
    WS_HOOK_UPDATE_CONTENT,
    WS_HOOK_POST_CREATE,
    WS_HOOK_POST_START,
    WS_HOOK_POST_ATTACH,
    WS_HOOK_COUNT,
} WsHook;

/* The name of the property, such as "onCreateCommand". */
const char *ws_hook_name(WsHook hook);

typedef struct {
    char *label; /* the key in the object form, else NULL */
    GStrv argv;  /* never empty; the string form is /bin/sh -c STRING */
} WsCommand;

/* An empty step: an array that owns its WsCommands, which run at the same time. */
GPtrArray *ws_step_new(void);

/* Adds a command to @step, and takes both @label and @argv. */
void ws_step_take(GPtrArray *step, char *label, GStrv argv);
