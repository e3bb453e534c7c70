#include "client/mcp/job-view.h"

#include "client/mcp/page.h"
#include "common/text.h"

/* Colours take no room, so more bytes are looked at than a page holds. */
#define BYTES_PER_ROOM 2

typedef struct {
    gint64 offset;
    GString *bytes;
    WsPageFlags flags;
} Piece;

static void
piece_clear(Piece *piece)
{
    if (piece->bytes != NULL)
        g_string_free(piece->bytes, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Piece, piece_clear)

static gboolean
is_running(json_object *job)
{
    return g_str_equal(ws_member_text(job, "state"), "running");
}

char *
ws_job_describe_state(json_object *job)
{
    const char *id = ws_member_text(job, "id");
    const char *signal = ws_member_text(job, "signal");
    if (is_running(job))
        return g_strdup_printf("Job %s is running", id);
    if (!g_str_equal(ws_member_text(job, "state"), "exited"))
        return g_strdup_printf("Job %s was cut short with no status, as by a stop or a rollback",
                               id);
    if (ws_member_flag(job, "timed_out"))
        return g_strdup_printf("Job %s timed out, and was killed", id);
    return g_strdup_printf("Job %s exited with status %s%s%s", id, ws_member_text(job, "status"),
                           *signal != '\0' ? ", by SIG" : "", signal);
}

/* Appends to @piece what the daemon gives for @key=@value, and gives the offset after that; or -1.
 * If bytes have been dropped since the piece's last, it starts anew. */
static gint64
fetch(WsMcpCall *call, const char *id, const char *key, gint64 value, Piece *piece, GError **error)
{
    g_autofree char *suffix =
        g_strdup_printf("/jobs/%s/output?%s=%" G_GINT64_FORMAT, id, key, value);
    g_autoptr(json_object) page = ws_mcp_ask(call, "GET", suffix, NULL, error);
    if (page == NULL)
        return -1;
    if (piece->bytes == NULL)
        piece->bytes = g_string_new(NULL);
    if (piece->bytes->len == 0 || ws_member_number(page, "dropped") > 0) {
        g_string_truncate(piece->bytes, 0);
        piece->offset = ws_member_number(page, "offset");
    }
    json_object *chunks = json_object_object_get(page, "chunks");
    for (gsize i = 0; i < json_object_array_length(chunks); i++) {
        gsize size = 0;
        g_autofree guint8 *bytes =
            g_base64_decode(ws_member_text(json_object_array_get_idx(chunks, i), "base64"), &size);
        g_string_append_len(piece->bytes, (const char *)bytes, (gssize)size);
    }
    return ws_member_number(page, "next_offset");
}

/* Up to @size bytes from @offset, of those that @job had printed. One answer may hold fewer, if the
 * two streams take many turns. */
static gboolean
read_piece(WsMcpCall *call, json_object *job, gint64 offset, gsize size, Piece *piece,
           GError **error)
{
    gint64 end = ws_member_number(job, "size");
    for (;;) {
        gint64 next = fetch(call, ws_member_text(job, "id"), "offset", offset, piece, error);
        if (next < 0)
            return FALSE;
        if (next <= offset || next >= end || piece->bytes->len >= size)
            break;
        offset = next;
    }
    g_string_truncate(piece->bytes, MIN(size, (gsize)MAX(end - piece->offset, 0)));
    gboolean goes_on = is_running(job) || piece->offset + (gint64)piece->bytes->len < end;
    piece->flags = WS_PAGE_OF_COMMAND | (goes_on ? WS_PAGE_GOES_ON : 0);
    return TRUE;
}

/* Gives the offset after what it added. */
static gint64
add_start(GString *out, const Piece *piece, gsize skipped, gsize room)
{
    gsize taken = ws_page_add_start(out, piece->bytes->str + skipped, piece->bytes->len - skipped,
                                    room, piece->flags);
    return piece->offset + (gint64)(skipped + taken);
}

static void
note_dropped(GString *out, gint64 count)
{
    if (count > 0)
        g_string_append_printf(out,
                               "[%" G_GINT64_FORMAT " bytes are gone, as only the last 2 MiB are "
                               "kept. To have more, send the output to a file.]\n",
                               count);
}

static void
note_cut(GString *out, json_object *job, gint64 offset, gint64 count)
{
    ws_page_end_line(out);
    g_string_append_printf(out,
                           "[Cut: %" G_GINT64_FORMAT " bytes. To read them, call job with job "
                           "\"%s\" and offset %" G_GINT64_FORMAT ".]\n",
                           count, ws_member_text(job, "id"), offset);
}

static void
note_end(GString *out, json_object *job, gint64 next)
{
    if (!is_running(job))
        return;
    ws_page_end_line(out);
    g_string_append_printf(out,
                           "[For what it prints next, call job with job \"%s\" and offset "
                           "%" G_GINT64_FORMAT ".]\n",
                           ws_member_text(job, "id"), next);
}

gboolean
ws_job_view_from(WsMcpCall *call, json_object *job, gint64 offset, GError **error)
{
    gint64 size = ws_member_number(job, "size");
    if (offset > size)
        return ws_fail(error, WS_ERROR_INVALID,
                       "the offset is beyond the %" G_GINT64_FORMAT " bytes that it has printed",
                       size);
    gsize room = ws_mcp_room(call);
    g_auto(Piece) piece = {0};
    if (!read_piece(call, job, offset, room * BYTES_PER_ROOM, &piece, error))
        return FALSE;
    note_dropped(call->out, piece.offset - offset);
    gint64 next = add_start(call->out, &piece, 0, room);
    if (next < size)
        note_cut(call->out, job, next, size - next);
    else
        note_end(call->out, job, next);
    return TRUE;
}

/* Most of the room goes to the end, where a build or a test run has its errors and its summary. */
gboolean
ws_job_view_ends(WsMcpCall *call, json_object *job, GError **error)
{
    gint64 size = ws_member_number(job, "size");
    gsize room = ws_mcp_room(call);
    gsize window = room * BYTES_PER_ROOM;
    g_auto(Piece) head = {0};
    if (!read_piece(call, job, 0, window, &head, error))
        return FALSE;
    note_dropped(call->out, head.offset);
    gboolean is_whole = head.offset + (gint64)head.bytes->len >= size &&
                        ws_page_find_end(head.bytes->str, head.bytes->len, room, head.flags) == 0;
    gint64 next = add_start(call->out, &head, 0, is_whole ? room : room / 4);
    if (!is_whole) {
        g_auto(Piece) tail = {0};
        if (!read_piece(call, job, MAX(next, size - (gint64)window), window, &tail, error))
            return FALSE;
        gsize skipped =
            ws_page_find_end(tail.bytes->str, tail.bytes->len, room - room / 4, tail.flags);
        gint64 resumed = tail.offset + (gint64)skipped;
        if (resumed > next)
            note_cut(call->out, job, next, resumed - next);
        next = add_start(call->out, &tail, skipped, room);
    }
    note_end(call->out, job, next);
    return TRUE;
}

char *
ws_job_last_line(WsMcpCall *call, const char *id)
{
    g_auto(Piece) piece = {0};
    g_autoptr(GString) text = g_string_new(NULL);
    if (fetch(call, id, "tail", 1, &piece, NULL) >= 0)
        ws_page_add_start(text, piece.bytes->str, piece.bytes->len, G_MAXSIZE, WS_PAGE_OF_COMMAND);
    return ws_text_last_lines(text->str, 1);
}
