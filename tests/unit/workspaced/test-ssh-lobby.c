#include "tests/unit/unit.h"
#include "workspaced/ssh-lobby.h"

static GString *happened;

static void
note_start(gpointer name)
{
    g_string_append_printf(happened, "+%s ", (char *)name);
}

static void
note_drop(gpointer name)
{
    g_string_append_printf(happened, "-%s ", (char *)name);
}

/* In a script, "a1" enters from the peer "a", "!a1" leaves, and "@5" sets the clock. */
static void
play(WsLobby *lobby, const char *script)
{
    g_auto(GStrv) steps = g_strsplit(script, " ", -1);
    gint64 now = 0;
    for (GStrv step = steps; *step != NULL; step++) {
        const char *name = g_intern_string(*step + (**step == '!'));
        const char peer[] = {name[0], '\0'};
        if (**step == '@')
            now = g_ascii_strtoll(*step + 1, NULL, 10);
        else if (**step == '!')
            ws_lobby_leave(lobby, peer, (gpointer)name);
        else
            ws_lobby_enter(lobby, peer, (gpointer)name, now);
        ws_lobby_tend(lobby, now);
    }
}

static void
who_runs_and_who_is_dropped(void **state)
{
    static const WsLobbyRules rules = {4, 2, 3, 10, 60, note_start, note_drop};
    static const char *const cases[][2] = {
        /* A burst gets through, the newest first. */
        {"a1 a2 a3 a4 !a1 !a2", "+a1 +a2 +a4 +a3 "},
        /* One peer does not hold up another. */
        {"a1 a2 a3 b1", "+a1 +a2 +b1 "},
        /* Idle ones give way, but only to somebody, and only in time. */
        {"a1 a2 @30", "+a1 +a2 "},
        {"a1 @1 a2 a3 @9", "+a1 +a2 "},
        {"a1 @1 a2 a3 @10", "+a1 +a2 -a1 +a3 "},
        /* When all is taken, a new peer displaces the one that has most, or else the slowest. */
        {"b1 c1 a1 a2 d1", "+b1 +c1 +a1 +a2 -a1 +d1 "},
        {"a1 @1 b1 c1 d1 e1 @9", "+a1 +b1 +c1 +d1 "},
        {"a1 @1 b1 c1 d1 e1 @10", "+a1 +b1 +c1 +d1 -a1 +e1 "},
        /* Room goes to the peer that has least. */
        {"a1 b1 c1 d1 e1 a2 !d1", "+a1 +b1 +c1 +d1 +e1 "},
        /* The queue is cut where it is longest. */
        {"a1 a2 b1 b2 b3 a3 a4 a5", "+a1 +a2 +b1 +b2 -a3 "},
        {"a1 @59 b1 @60", "+a1 +b1 -a1 "},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(WsLobby) lobby = ws_lobby_new(&rules);
        g_autoptr(GString) log = g_string_new(NULL);
        happened = log;
        play(lobby, cases[i][0]);
        assert_string_equal(log->str, cases[i][1]);
        assert_false(ws_lobby_tend(lobby, 1000));
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(who_runs_and_who_is_dropped)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
