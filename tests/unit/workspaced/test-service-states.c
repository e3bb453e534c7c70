#include "workspaced/core/service-states.h"

#include "tests/unit/unit.h"

static void
a_state_is_judged_by_what_is_waited_for(void **state)
{
    static const struct {
        const char *state;
        WsCondition condition;
        WsServiceVerdict verdict;
        const char *fault;
    } cases[] = {
        {"running 0 none", WS_CONDITION_STARTED, WS_SERVICE_READY, NULL},
        {"running 0 starting", WS_CONDITION_STARTED, WS_SERVICE_READY, NULL},
        {"restarting 1 unhealthy", WS_CONDITION_STARTED, WS_SERVICE_READY, NULL},
        {"exited 0 unhealthy", WS_CONDITION_NONE, WS_SERVICE_READY, NULL},
        {"exited 3 none", WS_CONDITION_NONE, WS_SERVICE_FAILED, "ended with exit status 3"},
        {"running 0 unhealthy", WS_CONDITION_NONE, WS_SERVICE_FAILED, "is unhealthy"},
        {"running 0 healthy", WS_CONDITION_HEALTHY, WS_SERVICE_READY, NULL},
        {"running 0 starting", WS_CONDITION_HEALTHY, WS_SERVICE_PENDING, "did not become healthy"},
        {"restarting 1 unhealthy", WS_CONDITION_HEALTHY, WS_SERVICE_FAILED, "is unhealthy"},
        {"running 0 none", WS_CONDITION_HEALTHY, WS_SERVICE_FAILED, "has no healthcheck"},
        {"exited 0 healthy", WS_CONDITION_HEALTHY, WS_SERVICE_FAILED, "exit status 0"},
        {"exited 0 none", WS_CONDITION_COMPLETED, WS_SERVICE_READY, NULL},
        {"running 0 none", WS_CONDITION_COMPLETED, WS_SERVICE_PENDING, "did not end"},
        {"dead 137 none", WS_CONDITION_COMPLETED, WS_SERVICE_FAILED, "exit status 137"},
        {"created 0 none", WS_CONDITION_STARTED, WS_SERVICE_UNSTARTED, "has not started"},
        {"running", WS_CONDITION_STARTED, WS_SERVICE_UNSTARTED, "has not started"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *states = g_strdup_printf(
            "Error: No such container: x\n\n/db-2 running 0 healthy\n/db %s\n", cases[i].state);
        g_autofree char *fault = NULL;
        assert_int_equal(ws_service_judge(states, "db", cases[i].condition, &fault),
                         cases[i].verdict);
        assert_int_equal(fault == NULL, cases[i].fault == NULL);
        if (fault != NULL && cases[i].fault != NULL)
            assert_contains(fault, cases[i].fault);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_state_is_judged_by_what_is_waited_for)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
