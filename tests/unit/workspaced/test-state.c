#include "tests/unit/unit.h"
#include "workspaced/core/state.h"

static void
only_a_boot_leaves_the_stopped_state_and_a_halt_always_enters_it(void **unused)
{
    for (WsEvent event = 0; event < WS_EVENT_COUNT; event++)
        assert_int_equal(ws_state_after(WS_STATE_STOPPED, event),
                         event == WS_EVENT_BOOTED ? WS_STATE_RUNNING : WS_STATE_COUNT);
    for (WsState state = 0; state < WS_STATE_COUNT; state++) {
        if (state == WS_STATE_STOPPED)
            continue;
        assert_int_equal(ws_state_after(state, WS_EVENT_HALTED), WS_STATE_STOPPED);
        assert_int_equal(ws_state_after(state, WS_EVENT_BOOTED), WS_STATE_COUNT);
    }
}

static void
names_are_those_of_the_catalog_and_the_api(void **unused)
{
    static const char *const names[] = {"creating", "running", "stopped", "failed", "suspended"};
    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
        assert_int_not_equal(ws_state_from_name(names[i]), WS_STATE_COUNT);
        assert_string_equal(ws_state_name(ws_state_from_name(names[i])), names[i]);
    }
    assert_int_equal(ws_state_from_name("dreaming"), WS_STATE_COUNT);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_boot_leaves_the_stopped_state_and_a_halt_always_enters_it),
        cmocka_unit_test(names_are_those_of_the_catalog_and_the_api),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
