/* Positions in a text file, and messages that start with one. */
#pragma once
#include "common/error.h"

/* Both count from 1, and a column is a character. */
typedef struct {
    const char *file;
    guint line;
    guint column;
} WsPlace;

/* The place of byte @offset of @text. */
WsPlace ws_place_at(const char *file, const char *text, gsize offset);

/* Moves @place, which is that of byte @from of @text, on to byte @to. */
void ws_place_advance(WsPlace *place, const char *text, gsize from, gsize to);

/* "file:line:column" */
char *ws_place_name(WsPlace place);

/* The message, after "file:line:column: ". */
char *ws_place_format(WsPlace place, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same as a WS_ERROR_INVALID. */
void ws_place_set_error(GError **error, WsPlace place, const char *format, ...) G_GNUC_PRINTF(3, 4);
#define ws_fail_at(...) (ws_place_set_error(__VA_ARGS__), FALSE)
#define ws_fail_null_at(...) (ws_place_set_error(__VA_ARGS__), NULL)
