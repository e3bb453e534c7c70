#include "workspaced/core/state.h"

#define FROM(state) (1U << WS_STATE_##state)

static const struct {
    guint from;
    WsState to;
} transitions[WS_EVENT_COUNT] = {
    [WS_EVENT_BOOTED] = {FROM(STOPPED), WS_STATE_RUNNING},
    [WS_EVENT_SET_UP_RESUMED] = {FROM(RUNNING) | FROM(FAILED), WS_STATE_CREATING},
    [WS_EVENT_HOOKS_PASSED] = {FROM(CREATING) | FROM(RUNNING) | FROM(FAILED), WS_STATE_RUNNING},
    [WS_EVENT_HOOK_FAILED] = {FROM(CREATING) | FROM(RUNNING) | FROM(FAILED), WS_STATE_FAILED},
    [WS_EVENT_HALTED] = {FROM(CREATING) | FROM(RUNNING) | FROM(FAILED) | FROM(SUSPENDED),
                         WS_STATE_STOPPED},
    [WS_EVENT_SUSPENDED] = {FROM(RUNNING) | FROM(FAILED), WS_STATE_SUSPENDED},
    [WS_EVENT_RESUMED] = {FROM(SUSPENDED), WS_STATE_RUNNING},
};

static const char *const names[WS_STATE_COUNT] = {
    [WS_STATE_CREATING] = "creating",   [WS_STATE_RUNNING] = "running",
    [WS_STATE_STOPPED] = "stopped",     [WS_STATE_FAILED] = "failed",
    [WS_STATE_SUSPENDED] = "suspended",
};

WsState
ws_state_after(WsState state, WsEvent event)
{
    return transitions[event].from & 1U << state ? transitions[event].to : WS_STATE_COUNT;
}

gboolean
ws_state_has_machine(WsState state)
{
    return state != WS_STATE_STOPPED && state != WS_STATE_SUSPENDED;
}

const char *
ws_state_name(WsState state)
{
    return names[state];
}

WsState
ws_state_from_name(const char *name)
{
    WsState state = 0;
    while (state < WS_STATE_COUNT && g_strcmp0(name, names[state]) != 0)
        state++;
    return state;
}
