#include "guest/server/profile.h"

#include <string.h>

/* The offset of the value in a line that is only "[export] PATH=VALUE", or 0. */
static gsize
find_fixed_value(const char *line)
{
    const char *at = line + strspn(line, " \t");
    if (g_str_has_prefix(at, "export "))
        at += strlen("export ");
    if (!g_str_has_prefix(at, "PATH="))
        return 0;
    at += strlen("PATH=");
    return *at != '\0' && strpbrk(at, "$`;#\\} \t") == NULL ? (gsize)(at - line) : 0;
}

char *
ws_profile_keep_path(const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (GStrv line = lines; *line != NULL; line++) {
        gsize offset = find_fixed_value(*line);
        if (offset == 0)
            continue;
        g_autofree char *fixed = *line;
        *line = g_strdup_printf("%.*s${PATH:-%s}", (int)offset, fixed, fixed + offset);
    }
    return g_strjoinv("\n", lines);
}
