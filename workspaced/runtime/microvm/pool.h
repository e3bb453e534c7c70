/* VMs that are restored from a template and rehearsed before anybody asks for one. None of them has
 * seen a workspace, and none that is taken ever comes back. Any thread may use the pool.
 *
 * It follows demand: a template that it lacks a VM for gets the place that was asked for least
 * recently. It refills when the host has a processor to spare. */
#pragma once
#include "workspaced/runtime/microvm/vm.h"

typedef struct WsPool WsPool;

/* It lives as long as the process. Its VMs are in subfolders of @run_folder. */
WsPool *ws_pool_new(guint size, const char *run_folder);

/* A greeted VM of the template in the folder @template, or NULL. Either way it is refilled. */
WsVm *ws_pool_take(WsPool *pool, const char *template, gboolean is_confined);

/* Gives @template the places that no other has. */
void ws_pool_fill(WsPool *pool, const char *template, gboolean is_confined);

guint ws_pool_count_ready(WsPool *pool);

/* Ends its VMs, and makes no more. */
void ws_pool_close(WsPool *pool);
