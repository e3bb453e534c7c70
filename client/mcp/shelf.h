/* Keeps the results that were too long for a page, so that their rest can be read without doing the
 * work again. The oldest go when it is full. For any thread. */
#pragma once
#include <glib.h>

#define WS_SHELF_MAX_TEXT (4 * 1024 * 1024)
#define WS_SHELF_PLACES 16

/* What a page sets aside for saying what it is, and how to go on. */
#define WS_PAGE_NOTES_SIZE 1024

typedef struct WsShelf WsShelf;

WsShelf *ws_shelf_new(gsize page_size);
void ws_shelf_free(WsShelf *shelf);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsShelf, ws_shelf_free)

/* The first page of @text, which may be any bytes. If that is not all, it ends with a cursor. */
char *ws_shelf_first_page(WsShelf *shelf, const GString *text);

/* The page at such a @cursor, which stays valid. */
char *ws_shelf_page_at(WsShelf *shelf, const char *cursor, GError **error);
