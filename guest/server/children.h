/* Reaps every child of the agent. GLib's child watch would start a thread, and reap only some. */
#pragma once
#include <glib.h>
#include <sys/types.h>

typedef struct WsChildren WsChildren;
typedef void (*WsChildEnded)(int wait_status, gpointer data);

/* Blocks SIGCHLD, and lives as long as the process. */
WsChildren *ws_children_new(void);

void ws_children_watch(WsChildren *children, pid_t pid, WsChildEnded ended, gpointer data);
