#include "client/mcp/shelf.h"

#include "client/mcp/page.h"
#include "common/error.h"

typedef struct {
    guint64 number;
    char *text;
    gsize size;
    gsize lost; /* the bytes after those, which were not kept */
} Kept;

struct WsShelf {
    gsize page_size;
    GMutex lock;
    guint64 last_number;
    Kept places[WS_SHELF_PLACES];
};

WsShelf *
ws_shelf_new(gsize page_size)
{
    WsShelf *shelf = g_new0(WsShelf, 1);
    shelf->page_size = page_size;
    g_mutex_init(&shelf->lock);
    return shelf;
}

void
ws_shelf_free(WsShelf *shelf)
{
    for (gsize i = 0; i < WS_SHELF_PLACES; i++)
        g_free(shelf->places[i].text);
    g_mutex_clear(&shelf->lock);
    g_free(shelf);
}

static char *
make_page(const WsShelf *shelf, const Kept *kept, gsize offset)
{
    GString *page = g_string_new(NULL);
    gsize next = offset + ws_page_add_start(page, kept->text + offset, kept->size - offset,
                                            shelf->page_size - WS_PAGE_NOTES_SIZE, WS_PAGE_PLAIN);
    if (next < kept->size + kept->lost)
        ws_page_end_line(page);
    if (next < kept->size)
        g_string_append_printf(page,
                               "[Cut: %zu more bytes. For the next page, call more with cursor "
                               "\"%" G_GUINT64_FORMAT ":%zu\".]",
                               kept->size + kept->lost - next, kept->number, next);
    else if (kept->lost > 0)
        g_string_append_printf(page,
                               "[Cut: the last %zu bytes were not kept. To see them, repeat the "
                               "call and ask for less.]",
                               kept->lost);
    return g_string_free(page, FALSE);
}

char *
ws_shelf_first_page(WsShelf *shelf, const GString *text)
{
    g_autoptr(GString) page = g_string_new(NULL);
    if (ws_page_add_start(page, text->str, text->len, shelf->page_size, WS_PAGE_PLAIN) == text->len)
        return g_strdup(page->str);

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shelf->lock);
    Kept *kept = &shelf->places[++shelf->last_number % WS_SHELF_PLACES];
    gsize size = MIN(text->len, WS_SHELF_MAX_TEXT);
    g_free(kept->text);
    *kept = (Kept){shelf->last_number, g_memdup2(text->str, size), size, text->len - size};
    return make_page(shelf, kept, 0);
}

char *
ws_shelf_page_at(WsShelf *shelf, const char *cursor, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(cursor, ":", 2);
    guint64 number = 0;
    guint64 offset = 0;
    if (g_strv_length(parts) != 2 ||
        !g_ascii_string_to_unsigned(parts[0], 10, 1, G_MAXUINT64, &number, NULL) ||
        !g_ascii_string_to_unsigned(parts[1], 10, 0, WS_SHELF_MAX_TEXT, &offset, NULL))
        return ws_fail_null(
            error, WS_ERROR_INVALID,
            "\"%.100s\" is no cursor; copy it from the end of a result that was cut", cursor);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shelf->lock);
    const Kept *kept = &shelf->places[number % WS_SHELF_PLACES];
    if (kept->number != number || offset >= kept->size)
        return ws_fail_null(error, WS_ERROR_NOT_FOUND,
                            "nothing is kept for that cursor, as only the last %d long results "
                            "are; repeat the call that gave it",
                            WS_SHELF_PLACES);
    return make_page(shelf, kept, offset);
}
