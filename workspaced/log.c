#include "workspaced/log.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/json.h"
#include "common/text.h"

#define MAX_MESSAGE_LENGTH 16384
#define MAX_FIELD_LENGTH 256

const char *const ws_log_level_names[] = {"error", "warning", "info", "debug", NULL};
const char *const ws_log_format_names[] = {"auto", "text", "json", NULL};

static const struct {
    GLogLevelFlags flags;
    const char *priority; /* as syslog numbers them */
} levels[] = {
    [WS_LOG_ERROR] = {G_LOG_LEVEL_CRITICAL, "3"},
    [WS_LOG_WARNING] = {G_LOG_LEVEL_WARNING, "4"},
    [WS_LOG_INFO] = {G_LOG_LEVEL_MESSAGE, "6"},
    [WS_LOG_DEBUG] = {G_LOG_LEVEL_DEBUG, "7"},
};

/* GLib and the journal have the keys in upper case. */
static const struct {
    const char *key;
    gsize offset;
    gint64 unit; /* 0 for text */
} kinds[] = {
    {"WORKSPACE", offsetof(WsLogFields, workspace), 0},
    {"USER", offsetof(WsLogFields, user), 0},
    {"STATE", offsetof(WsLogFields, state), 0},
    {"METHOD", offsetof(WsLogFields, method), 0},
    {"ROUTE", offsetof(WsLogFields, route), 0},
    {"PEER", offsetof(WsLogFields, peer), 0},
    {"ERROR", offsetof(WsLogFields, error), 0},
    {"CHECKPOINT", offsetof(WsLogFields, checkpoint), 1},
    {"STATUS", offsetof(WsLogFields, status), 1},
    {"DURATION_MS", offsetof(WsLogFields, duration_us), 1000},
};
#define KIND_COUNT G_N_ELEMENTS(kinds)

static WsLogSettings chosen = {WS_LOG_INFO, WS_LOG_AUTO};

typedef struct {
    WsLogLevel level;
    char *message;
    char *values[KIND_COUNT];
} Record;

static void
record_clear(Record *record)
{
    g_free(record->message);
    for (gsize i = 0; i < KIND_COUNT; i++)
        g_free(record->values[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Record, record_clear)

static char *
find_value(const GLogField *fields, gsize count, const char *key, gsize max_length)
{
    for (gsize i = 0; i < count; i++) {
        if (g_str_equal(fields[i].key, key)) {
            gsize length = fields[i].length < 0 ? strlen(fields[i].value) : (gsize)fields[i].length;
            return g_strndup(fields[i].value, MIN(length, max_length));
        }
    }
    return NULL;
}

static char *
format_time(void)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *seconds = g_date_time_format(now, "%FT%T");
    return g_strdup_printf("%s.%03dZ", seconds, g_date_time_get_microsecond(now) / 1000);
}

/* A tab comes before each field. Escaped text has none, so it cannot pose as a field. */
static char *
format_text(const Record *record)
{
    GString *line = g_string_new(NULL);
    g_autofree char *time = format_time();
    g_autofree char *message = ws_text_escape_name(record->message);
    g_string_printf(line, "%s %s: %s", time, ws_log_level_names[record->level], message);
    for (gsize i = 0; i < KIND_COUNT; i++) {
        if (record->values[i] == NULL)
            continue;
        g_autofree char *key = g_ascii_strdown(kinds[i].key, -1);
        g_autofree char *value = ws_text_escape_name(record->values[i]);
        g_string_append_printf(line, "\t%s=%s", key, value);
    }
    return g_string_free(line, FALSE);
}

static char *
format_json(const Record *record)
{
    g_autoptr(json_object) object = json_object_new_object();
    g_autofree char *time = format_time();
    ws_json_set_string(object, "time", time);
    ws_json_set_string(object, "level", ws_log_level_names[record->level]);
    ws_json_set_string(object, "message", record->message);
    for (gsize i = 0; i < KIND_COUNT; i++) {
        g_autofree char *key = g_ascii_strdown(kinds[i].key, -1);
        if (record->values[i] != NULL && kinds[i].unit != 0)
            ws_json_set_int(object, key, g_ascii_strtoll(record->values[i], NULL, 10));
        else if (record->values[i] != NULL)
            ws_json_set_string(object, key, record->values[i]);
    }
    return ws_json_format(object, FALSE);
}

static gboolean
send_to_journal(const Record *record)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *message = ws_text_escape_name(record->message);
    GLogField fields[KIND_COUNT + 3] = {{"MESSAGE", message, -1},
                                        {"PRIORITY", levels[record->level].priority, -1},
                                        {"SYSLOG_IDENTIFIER", "workspaced", -1}};
    gsize count = 3;
    for (gsize i = 0; i < KIND_COUNT; i++) {
        if (record->values[i] == NULL)
            continue;
        char *value = ws_text_escape_name(record->values[i]);
        g_ptr_array_add(texts, value);
        fields[count++] = (GLogField){kinds[i].key, value, -1};
    }
    return g_log_writer_journald(levels[record->level].flags, fields, count, NULL) ==
           G_LOG_WRITER_HANDLED;
}

static WsLogLevel
level_of(GLogLevelFlags flags)
{
    return flags & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL) ? WS_LOG_ERROR
           : flags & G_LOG_LEVEL_WARNING                      ? WS_LOG_WARNING
           : flags & G_LOG_LEVEL_MESSAGE                      ? WS_LOG_INFO
                                                              : WS_LOG_DEBUG;
}

static GLogWriterOutput
write_record(GLogLevelFlags flags, const GLogField *fields, gsize count, gpointer unused)
{
    g_auto(Record) record = {.level = level_of(flags)};
    /* What a library says for debugging may quote a request. */
    g_autofree char *library = find_value(fields, count, "GLIB_DOMAIN", MAX_FIELD_LENGTH);
    if (record.level > chosen.level || (record.level == WS_LOG_DEBUG && library != NULL) ||
        (record.message = find_value(fields, count, "MESSAGE", MAX_MESSAGE_LENGTH)) == NULL)
        return G_LOG_WRITER_HANDLED;
    for (gsize i = 0; i < KIND_COUNT; i++)
        record.values[i] = find_value(fields, count, kinds[i].key, MAX_FIELD_LENGTH);

    if (chosen.format == WS_LOG_AUTO && g_log_writer_is_journald(STDERR_FILENO) &&
        send_to_journal(&record))
        return G_LOG_WRITER_HANDLED;
    g_autofree char *line = (chosen.format == WS_LOG_JSON ? format_json : format_text)(&record);
    fprintf(stderr, "%s\n", line);
    return G_LOG_WRITER_HANDLED;
}

void
ws_log_init(void)
{
    g_log_set_writer_func(write_record, NULL, NULL);
}

void
ws_log_configure(const WsLogSettings *settings)
{
    chosen = *settings;
}

static char *
format_field(const WsLogFields *fields, gsize kind)
{
    gconstpointer member = (const char *)fields + kinds[kind].offset;
    if (kinds[kind].unit == 0)
        return g_strdup(*(const char *const *)member);
    gint64 number = *(const gint64 *)member;
    return number != 0 ? g_strdup_printf("%" G_GINT64_FORMAT, number / kinds[kind].unit) : NULL;
}

void
ws_log(WsLogLevel level, const WsLogFields *fields, const char *format, ...)
{
    if (level > chosen.level)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_auto(Record) record = {.message = g_strdup_vprintf(format, arguments)};
    va_end(arguments);

    GLogField pairs[KIND_COUNT + 1] = {{"MESSAGE", record.message, -1}};
    gsize count = 1;
    for (gsize i = 0; fields != NULL && i < KIND_COUNT; i++) {
        if ((record.values[i] = format_field(fields, i)) != NULL)
            pairs[count++] = (GLogField){kinds[i].key, record.values[i], -1};
    }
    g_log_structured_array(levels[level].flags, pairs, count);
}
