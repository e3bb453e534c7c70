#include "client/cli/print.h"

#include <stdio.h>
#include <string.h>

#include "common/text.h"

struct WsTable {
    guint columns;
    GPtrArray *cells;
};

void
ws_print_json(json_object *value)
{
    g_autofree char *text = ws_json_format(value, TRUE);
    puts(text);
}

void
ws_print_notice(const char *prefix, const char *text)
{
    g_autofree char *safe = ws_text_escape_block(text, -1);
    fprintf(stderr, "%s%s\n", prefix, safe);
}

static void
append_value(GString *out, json_object *value)
{
    if (json_object_is_type(value, json_type_array)) {
        for (gsize i = 0; i < json_object_array_length(value); i++) {
            g_string_append(out, i > 0 ? ", " : "");
            append_value(out, json_object_array_get_idx(value, i));
        }
    } else if (value != NULL) {
        g_autofree char *bytes = ws_text_decode(json_object_get_string(value));
        g_autofree char *safe = ws_text_escape_name(bytes);
        g_string_append(out, safe);
    }
}

char *
ws_print_value(json_object *value)
{
    GString *out = g_string_new(NULL);
    append_value(out, value);
    return g_string_free(out, FALSE);
}

char *
ws_print_field(json_object *object, const char *key)
{
    return ws_print_value(json_object_object_get(object, key));
}

char *
ws_print_local_time(json_object *object, const char *key)
{
    g_autofree char *stamp = ws_print_field(object, key);
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(stamp, NULL);
    g_autoptr(GDateTime) local = time != NULL ? g_date_time_to_local(time) : NULL;
    return local != NULL ? g_date_time_format(local, "%F %T") : g_steal_pointer(&stamp);
}

char *
ws_print_label(json_object *object)
{
    g_autofree char *message = ws_print_field(object, "message");
    g_autofree char *command = ws_print_field(object, "command");
    gint64 absorbed = json_object_get_int64(json_object_object_get(object, "absorbed"));
    GString *label = g_string_new(message);
    if (!g_str_has_suffix(message, command))
        g_string_append_printf(label, " (after: %s)", command);
    if (absorbed > 0)
        g_string_append_printf(
            label, " (with the changes of %" G_GINT64_FORMAT " pruned before it)", absorbed);
    return g_strchug(g_string_free(label, FALSE));
}

void
ws_print_member(json_object *object, const char *key)
{
    g_autofree char *text = ws_print_field(object, key);
    puts(text);
}

void
ws_print_name(json_object *workspace)
{
    ws_print_member(workspace, "name");
}

WsTable *
ws_table_new(guint columns)
{
    return g_memdup2(&(WsTable){columns, g_ptr_array_new_with_free_func(g_free)}, sizeof(WsTable));
}

void
ws_table_take(WsTable *table, char *cell)
{
    g_ptr_array_add(table->cells, cell);
}

void
ws_table_add(WsTable *table, json_object *object, const char *const *keys)
{
    for (; *keys != NULL; keys++)
        ws_table_take(table,
                      object != NULL ? ws_print_field(object, *keys) : g_ascii_strup(*keys, -1));
}

void
ws_table_print(WsTable *table)
{
    g_autofree glong *widths = g_new0(glong, table->columns);
    for (guint i = 0; i < table->cells->len; i++) {
        glong *width = &widths[i % table->columns];
        *width = MAX(*width, g_utf8_strlen(table->cells->pdata[i], -1));
    }
    g_autoptr(GString) line = g_string_new(NULL);
    gsize text_end = 0;
    for (guint i = 0; i < table->cells->len; i++) {
        const char *cell = table->cells->pdata[i];
        g_string_append(line, cell);
        text_end = *cell != '\0' ? line->len : text_end;
        g_string_append_printf(line, "%*s",
                               (int)(widths[i % table->columns] - g_utf8_strlen(cell, -1) + 2), "");
        if ((i + 1) % table->columns == 0) {
            puts(g_string_truncate(line, text_end)->str);
            g_string_truncate(line, text_end = 0);
        }
    }
    g_ptr_array_unref(table->cells);
    g_free(table);
}

void
ws_print_rows(json_object *array, const char *const *keys)
{
    WsTable *table = ws_table_new(g_strv_length((GStrv)keys));
    ws_table_add(table, NULL, keys);
    for (gsize i = 0; i < json_object_array_length(array); i++)
        ws_table_add(table, json_object_array_get_idx(array, i), keys);
    ws_table_print(table);
}

/* As ws_json_new_string(), but NUL bytes are kept. */
static json_object *
new_byte_string(const GString *bytes)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (gsize at = 0; at <= bytes->len; at += strlen(bytes->str + at) + 1) {
        g_autofree char *part = ws_text_encode(bytes->str + at);
        g_string_append_len(text, part, (gssize)strlen(part) + 1);
    }
    return json_object_new_string_len(text->str, (int)text->len - 1);
}

void
ws_add_output(json_object *object, const GString *out, const GString *err)
{
    json_object_object_add(object, "stdout", new_byte_string(out));
    json_object_object_add(object, "stderr", new_byte_string(err));
}

json_object *
ws_describe_outcome(int status, const GString *out, const GString *err)
{
    json_object *object = json_object_new_object();
    ws_json_set_int(object, "status", status);
    ws_add_output(object, out, err);
    return object;
}
