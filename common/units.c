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

static GDateTime *
parse_time_of_day(const char *text, GDateTime *now)
{
    if (!g_regex_match_simple("^\\d\\d?:\\d\\d(:\\d\\d)?\\z", text, G_REGEX_RAW, 0))
        return NULL;
    g_auto(GStrv) parts = g_strsplit(text, ":", -1);
    int fields[3] = {0};
    for (int i = 0; i < 3 && parts[i] != NULL; i++)
        fields[i] = (int)g_ascii_strtoll(parts[i], NULL, 10);
    g_autoptr(GDateTime) today = g_date_time_new(
        g_date_time_get_timezone(now), g_date_time_get_year(now), g_date_time_get_month(now),
        g_date_time_get_day_of_month(now), fields[0], fields[1], fields[2]);
    return today == NULL
               ? NULL
               : g_date_time_add_days(today, g_date_time_compare(today, now) > 0 ? -1 : 0);
}

GDateTime *
ws_time_parse(const char *text, GDateTime *now)
{
    guint64 ago_ms = 0;
    if (ws_duration_parse(text, &ago_ms, NULL))
        return g_date_time_add(now, -(GTimeSpan)ago_ms * 1000);
    GDateTime *time = parse_time_of_day(text, now);
    return time != NULL ? time : g_date_time_new_from_iso8601(text, g_date_time_get_timezone(now));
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
