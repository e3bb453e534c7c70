/* Printing results. Any text may come from a guest, so all of it is escaped here. */
#pragma once
#include "common/json.h"

void ws_print_json(json_object *value);

/* @prefix and @text, as a line on stderr. */
void ws_print_notice(const char *prefix, const char *text);

/* The member @key of @object as one safe line: lists are joined, and null is "". */
char *ws_print_field(json_object *object, const char *key);

char *ws_print_value(json_object *value);

/* The same for a time, in the caller's zone. */
char *ws_print_local_time(json_object *object, const char *key);

/* The message of a checkpoint, with all else that @object says of where its changes came from. */
char *ws_print_label(json_object *object);

/* That member, as a line on stdout. */
void ws_print_member(json_object *object, const char *key);
void ws_print_name(json_object *workspace);

/* Collects rows, and prints them in aligned columns. */
typedef struct WsTable WsTable;
WsTable *ws_table_new(guint columns);

/* Takes @cell, which must be safe to print. */
void ws_table_take(WsTable *table, char *cell);

/* Adds a cell for each of the NULL-terminated @keys of @object, or for each key itself if @object
 * is NULL: a heading. */
void ws_table_add(WsTable *table, json_object *object, const char *const *keys);

/* Frees @table. */
void ws_table_print(WsTable *table);

/* A table of the NULL-terminated @keys of each object in @array. */
void ws_print_rows(json_object *array, const char *const *keys);

/* What a command wrote and how it ended, for --json. */
json_object *ws_describe_outcome(int status, const GString *out, const GString *err);

/* Only what it wrote. */
void ws_add_output(json_object *object, const GString *out, const GString *err);
