/* Any bytes as a page of text for a model: valid UTF-8 with no control but newline and tab, and no
 * larger than it may be. Other bytes become \xNN, and CRLF becomes a newline. */
#pragma once
#include <glib.h>

typedef enum {
    WS_PAGE_PLAIN = 0,
    WS_PAGE_OF_COMMAND = 1, /* colours and cursor movements are dropped, and CR is a newline */
    WS_PAGE_GOES_ON = 2,    /* more bytes follow, which may complete the last character */
} WsPageFlags;

/* Appends the start of @bytes to @out, as at most @room bytes, and gives how many it took. It cuts
 * after a line, unless that would waste half of the room; and never within a character. */
gsize ws_page_add_start(GString *out, const char *bytes, gsize size, gsize room, WsPageFlags flags);

/* The offset from which all the rest of @bytes fits in @room: that of a line if there is one near,
 * and else that of a character. */
gsize ws_page_find_end(const char *bytes, gsize size, gsize room, WsPageFlags flags);

/* Appends a newline, unless @out is empty or ends in one. */
void ws_page_end_line(GString *out);
