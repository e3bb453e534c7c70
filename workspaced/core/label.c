#include "workspaced/core/label.h"

#include <string.h>

#define MAX_LINE_LENGTH 1000

static const char *const names[WS_CAUSE_COUNT] = {
    [WS_CAUSE_MANUAL] = "manual",     [WS_CAUSE_SET_UP] = "set-up",
    [WS_CAUSE_ROLLBACK] = "rollback", [WS_CAUSE_RECOVERY] = "recovery",
    [WS_CAUSE_EXEC] = "exec",         [WS_CAUSE_SSH] = "ssh",
    [WS_CAUSE_COPY] = "cp",           [WS_CAUSE_HOOK] = "lifecycle",
    [WS_CAUSE_TIMER] = "timer",       [WS_CAUSE_STOP] = "stop",
    [WS_CAUSE_SUSPEND] = "suspend",   [WS_CAUSE_OPERATION] = "operation",
};

const char *
ws_cause_name(WsCause cause)
{
    return names[cause];
}

WsCause
ws_cause_from_name(const char *name)
{
    for (WsCause cause = 0; cause < WS_CAUSE_COUNT; cause++) {
        if (g_strcmp0(name, names[cause]) == 0)
            return cause;
    }
    return WS_CAUSE_MANUAL;
}

char *
ws_command_line_tidy(const char *line)
{
    g_autofree char *valid = g_utf8_make_valid(line, -1);
    if (strlen(valid) <= MAX_LINE_LENGTH)
        return g_steal_pointer(&valid);
    *g_utf8_find_prev_char(valid, valid + MAX_LINE_LENGTH) = '\0';
    return g_strconcat(valid, "...", NULL);
}

static gboolean
is_plain(const char *word)
{
    return *word != '\0' &&
           word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+,-./:=@_")] == '\0';
}

char *
ws_command_line_of(const char *const *argv)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (; *argv != NULL && line->len <= MAX_LINE_LENGTH; argv++) {
        g_autofree char *word = is_plain(*argv) ? g_strdup(*argv) : g_shell_quote(*argv);
        g_string_append_printf(line, "%s%s", line->len > 0 ? " " : "", word);
    }
    return ws_command_line_tidy(line->str);
}
