#include "devcontainer/place.h"

void
ws_place_advance(WsPlace *place, const char *text, gsize from, gsize to)
{
    for (gsize i = from; i < to; i++) {
        if (text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n')) {
            place->line++;
            place->column = 1;
        } else if (((guchar)text[i] & 0xc0) != 0x80) {
            place->column++;
        }
    }
}

WsPlace
ws_place_at(const char *file, const char *text, gsize offset)
{
    WsPlace place = {file, 1, 1};
    ws_place_advance(&place, text, 0, offset);
    return place;
}

char *
ws_place_name(WsPlace place)
{
    return g_strdup_printf("%s:%u:%u", place.file, place.line, place.column);
}

static char *format_at(WsPlace place, const char *format, va_list args) G_GNUC_PRINTF(2, 0);

static char *
format_at(WsPlace place, const char *format, va_list args)
{
    g_autofree char *message = g_strdup_vprintf(format, args);
    g_autofree char *name = ws_place_name(place);
    return g_strconcat(name, ": ", message, NULL);
}

char *
ws_place_format(WsPlace place, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = format_at(place, format, args);
    va_end(args);
    return message;
}

void
ws_place_set_error(GError **error, WsPlace place, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = format_at(place, format, args);
    va_end(args);
    ws_error_set(error, WS_ERROR_INVALID, "%s", message);
}
