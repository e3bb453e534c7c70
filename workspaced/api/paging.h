/* ?limit= and ?cursor= (docs/api.md). A cursor holds the key of the last item that was given, so
 * items that come or go between two pages shift nothing. */
#pragma once
#include "workspaced/api/request.h"

/* A text that no other item has, and that never changes. Pages follow its order by bytes. */
typedef char *(*WsPageKey)(gconstpointer item);

/* The format of a number in a key. */
#define WS_KEY_NUMBER "%020" G_GINT64_FORMAT

/* If a GET asks for a page, leaves only that in @items, and has the reply name the next. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_page_cut(WsRequest *request, GPtrArray *items, WsPageKey key_of, GError **error);

typedef json_object *(*WsDescriber)(const WsRequest *request, gconstpointer item);

/* The same, and gives the array of what @describe makes of each that is left. @items may be
 * NULL after a failure. */
json_object *ws_page_describe(WsRequest *request, GPtrArray *items, WsPageKey key_of,
                              WsDescriber describe, GError **error);
