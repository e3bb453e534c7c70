#include "common/units.h"

#include <signal.h>
#include <string.h>

#include "common/error.h"

/* Far above any real value, and exact in a double. */
#define LARGEST 0x1p52

typedef struct {
    const char *name;
    double factor;
} Unit;

/* Reads a number and its unit at *@at, and moves past them. Negative if there is none. */
static double
read_term(const char **at, const Unit *units)
{
    g_autofree char *digits = g_strndup(*at, strspn(*at, "0123456789."));
    char *end = NULL;
    double number = g_ascii_strtod(digits, &end);
    if (end == digits || *end != '\0')
        return -1;

    const char *name = *at + strlen(digits);
    gsize length = strcspn(name, "0123456789.");
    *at = name + length;
    for (; units->name != NULL; units++) {
        if (strlen(units->name) == length && g_ascii_strncasecmp(name, units->name, length) == 0)
            return number * units->factor;
    }
    return -1;
}

gboolean
ws_duration_parse(const char *text, guint64 *out_ms, GError **error)
{
    static const Unit units[] = {{"", 1e3},     {"ms", 1},      {"s", 1e3}, {"m", 60e3},
                                 {"h", 3600e3}, {"d", 86400e3}, {NULL, 0}};
    double total = 0;
    double term = 0;
    for (const char *at = text; *at != '\0' && (term = read_term(&at, units)) >= 0;)
        total += term;
    if (term < 0 || total < 1 || total > LARGEST)
        return ws_fail(error, WS_ERROR_INVALID, "\"%s\" is not a duration such as 30s, 5m or 2h",
                       text);
    *out_ms = (guint64)total;
    return TRUE;
}

gboolean
ws_size_parse(const char *text, guint64 *out_bytes, GError **error)
{
    static const Unit units[] = {{"", 1},         {"b", 1},        {"k", 0x1p10},   {"kb", 0x1p10},
                                 {"kib", 0x1p10}, {"m", 0x1p20},   {"mb", 0x1p20},  {"mib", 0x1p20},
                                 {"g", 0x1p30},   {"gb", 0x1p30},  {"gib", 0x1p30}, {"t", 0x1p40},
                                 {"tb", 0x1p40},  {"tib", 0x1p40}, {NULL, 0}};
    const char *at = text;
    double bytes = read_term(&at, units);
    if (*at != '\0' || bytes < 1 || bytes > LARGEST)
        return ws_fail(error, WS_ERROR_INVALID, "\"%s\" is not a size such as 512M or 2G", text);
    *out_bytes = (guint64)bytes;
    return TRUE;
}

int
ws_signal_from_name(const char *name)
{
    for (int number = 1; name != NULL && number < NSIG; number++) {
        if (g_strcmp0(name, sigabbrev_np(number)) == 0)
            return number;
    }
    return 0;
}
