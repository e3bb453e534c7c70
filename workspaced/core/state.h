/* A workspace's state machine. */
#pragma once
#include <glib.h>

typedef enum {
    WS_STATE_CREATING, /* being made, or running its first lifecycle commands */
    WS_STATE_RUNNING,
    WS_STATE_STOPPED,
    WS_STATE_FAILED,    /* a lifecycle command failed; the VM runs, so that it can be looked into */
    WS_STATE_SUSPENDED, /* it has no VM, and its memory is saved */
    WS_STATE_COUNT,
} WsState;

typedef enum {
    WS_EVENT_BOOTED,
    WS_EVENT_SET_UP_RESUMED,
    WS_EVENT_HOOKS_PASSED,
    WS_EVENT_HOOK_FAILED,
    WS_EVENT_HALTED,
    WS_EVENT_SUSPENDED,
    WS_EVENT_RESUMED,
    WS_EVENT_COUNT,
} WsEvent;

/* The state after @event, or WS_STATE_COUNT if @state does not allow it. */
WsState ws_state_after(WsState state, WsEvent event);

gboolean ws_state_has_machine(WsState state);

const char *ws_state_name(WsState state);

/* WS_STATE_COUNT for an unknown name. */
WsState ws_state_from_name(const char *name);
