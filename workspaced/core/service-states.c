#include "workspaced/core/service-states.h"

enum {
    NAME,
    STATUS,
    EXIT_CODE,
    HEALTH,
    FIELD_COUNT
};

static GStrv
find_state(const char *states, const char *container)
{
    g_autofree char *name = g_strconcat("/", container, NULL);
    g_auto(GStrv) lines = g_strsplit(states, "\n", -1);
    for (GStrv line = lines; *line != NULL; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, " ", FIELD_COUNT + 1);
        if (g_strv_length(fields) == FIELD_COUNT && g_str_equal(fields[NAME], name))
            return g_steal_pointer(&fields);
    }
    return NULL;
}

static WsServiceVerdict
fault(WsServiceVerdict verdict, const char *text, char **out_fault)
{
    *out_fault = g_strdup(text);
    return verdict;
}

WsServiceVerdict
ws_service_judge(const char *states, const char *container, WsCondition condition, char **out_fault)
{
    g_auto(GStrv) state = find_state(states, container);
    if (state == NULL || g_str_equal(state[STATUS], "created"))
        return fault(WS_SERVICE_UNSTARTED, "has not started", out_fault);

    /* One that is restarting gets its chance: it may only have been too early. */
    gboolean has_ended = g_str_equal(state[STATUS], "exited") || g_str_equal(state[STATUS], "dead");
    if (has_ended && (!g_str_equal(state[EXIT_CODE], "0") || condition == WS_CONDITION_HEALTHY)) {
        *out_fault = g_strdup_printf("ended with exit status %.10s", state[EXIT_CODE]);
        return WS_SERVICE_FAILED;
    }
    if (has_ended)
        return WS_SERVICE_READY;
    if (condition == WS_CONDITION_COMPLETED)
        return fault(WS_SERVICE_PENDING, "did not end in time", out_fault);
    if (g_str_equal(state[HEALTH], "unhealthy") &&
        (condition == WS_CONDITION_HEALTHY || !g_str_equal(state[STATUS], "restarting")))
        return fault(WS_SERVICE_FAILED, "is unhealthy", out_fault);
    if (condition != WS_CONDITION_HEALTHY || g_str_equal(state[HEALTH], "healthy"))
        return WS_SERVICE_READY;
    return g_str_equal(state[HEALTH], "none")
               ? fault(WS_SERVICE_FAILED, "is to be healthy, but has no healthcheck", out_fault)
               : fault(WS_SERVICE_PENDING, "did not become healthy in time", out_fault);
}
