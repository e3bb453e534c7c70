#include "client/cli/job-output.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "client/cli/print.h"
#include "common/fd.h"
#include "common/protocol.h"
#include "common/text.h"

typedef struct {
    WsCli *cli;
    const WsJobPrinting *printing;
    GString *held[3]; /* by WsLane: what has not been printed yet */
    gint64 offset;    /* of what is held for JSON; -1 if nothing is */
    gint64 dropped;
    int failure; /* the errno of a write */
} Printer;

static gint64
get_number(json_object *object, const char *key)
{
    return json_object_get_int64(json_object_object_get(object, key));
}

static gboolean
has_text(json_object *object, const char *key, const char *text)
{
    return g_strcmp0(json_object_get_string(json_object_object_get(object, key)), text) == 0;
}

/* How much of @text is left once a character or a CRLF that may be cut short is taken off. */
static gsize
whole_length(const GString *text)
{
    const char *end = text->str + text->len;
    const char *last = g_utf8_find_prev_char(text->str, end);
    gboolean is_cut =
        last != NULL && *last != '\0' &&
        (*last == '\r' || g_utf8_get_char_validated(last, end - last) == (gunichar)-2);
    return is_cut ? (gsize)(last - text->str) : text->len;
}

static void
print_held(Printer *printer, WsLane lane, gboolean is_last)
{
    GString *held = printer->held[lane];
    gboolean is_escaped = !printer->printing->is_raw && isatty((int)lane);
    gsize size = is_escaped && !is_last ? whole_length(held) : held->len;
    g_autofree char *safe = is_escaped ? ws_text_escape_block(held->str, (gssize)size) : NULL;
    if (!ws_fd_write_all((int)lane, is_escaped ? safe : held->str,
                         is_escaped ? strlen(safe) : size))
        printer->failure = errno;
    g_string_erase(held, 0, (gssize)size);
}

static void
take_page(Printer *printer, json_object *page)
{
    gboolean wants_json = printer->cli->wants_json;
    gint64 dropped = get_number(page, "dropped");
    printer->dropped += dropped;
    if (printer->offset < 0)
        printer->offset = get_number(page, "offset");
    if (dropped > 0 && !wants_json)
        fprintf(stderr,
                "workspace: %" G_GINT64_FORMAT " bytes of output were dropped; it goes on at "
                "offset %" G_GINT64_FORMAT "\n",
                dropped, get_number(page, "offset"));
    json_object *chunks = json_object_object_get(page, "chunks");
    for (gsize i = 0; i < json_object_array_length(chunks); i++) {
        json_object *chunk = json_object_array_get_idx(chunks, i);
        WsLane lane = has_text(chunk, "stream", "stderr") ? WS_LANE_STDERR : WS_LANE_STDOUT;
        gsize size = 0;
        g_autofree guint8 *bytes =
            g_base64_decode(json_object_get_string(json_object_object_get(chunk, "base64")), &size);
        g_string_append_len(printer->held[lane], (const char *)bytes, (gssize)size);
        if (!wants_json)
            print_held(printer, lane, FALSE);
    }
}

/* Makes @page stand for all that is held. */
static void
print_as_json(Printer *printer, json_object *page)
{
    json_object_object_del(page, "chunks");
    ws_json_set_int(page, "offset", printer->offset);
    ws_json_set_int(page, "dropped", printer->dropped);
    ws_add_output(page, printer->held[WS_LANE_STDOUT], printer->held[WS_LANE_STDERR]);
    g_autofree char *text = ws_json_format(page, !printer->printing->follows);
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    if (!ws_fd_write_all(STDOUT_FILENO, line, strlen(line)))
        printer->failure = errno;
    g_string_truncate(printer->held[WS_LANE_STDOUT], 0);
    g_string_truncate(printer->held[WS_LANE_STDERR], 0);
    printer->offset = -1;
    printer->dropped = 0;
}

/* The page after @last, or the first if that is NULL. */
static json_object *
fetch(const Printer *printer, json_object *last, GError **error)
{
    const WsJobPrinting *printing = printer->printing;
    g_autoptr(GString) path = g_string_new(printing->path);
    g_string_append(path, "/output");
    g_autofree char *offset =
        last != NULL ? ws_print_field(last, "next_offset") : g_strdup(printing->offset);
    if (offset != NULL)
        ws_query_add(path, "offset", offset);
    else if (printing->tail != NULL)
        ws_query_add(path, "tail", printing->tail);
    if (printing->follows)
        ws_query_add(path, "wait", "true");
    return ws_cli_call(printer->cli, "GET", path->str, NULL, error);
}

static json_object *
print_pages(Printer *printer, GError **error)
{
    gboolean follows = printer->printing->follows;
    json_object *page = fetch(printer, NULL, error);
    /* A job may print faster than this reads, so the end is where it was at first. */
    gint64 end = get_number(page, "size");
    while (page != NULL) {
        take_page(printer, page);
        gint64 next = get_number(page, "next_offset");
        gboolean is_last =
            follows ? !has_text(page, "state", "running") && next >= get_number(page, "size")
                    : next >= end;
        gboolean has_news = next > printer->offset || printer->dropped > 0;
        if (printer->cli->wants_json && (is_last || (follows && has_news)))
            print_as_json(printer, page);
        if (is_last || printer->failure != 0)
            break;
        g_autoptr(json_object) last = page;
        page = fetch(printer, last, error);
    }
    return page;
}

json_object *
ws_job_output_print(WsCli *cli, const WsJobPrinting *printing, GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GString) err = g_string_new(NULL);
    Printer printer = {cli, printing, {NULL, out, err}, .offset = -1};
    g_autoptr(json_object) page = print_pages(&printer, error);
    if (page == NULL)
        return NULL;
    print_held(&printer, WS_LANE_STDOUT, TRUE);
    print_held(&printer, WS_LANE_STDERR, TRUE);
    errno = printer.failure;
    if (printer.failure != 0 && printer.failure != EPIPE)
        return ws_fail_errno_null(error, "cannot write the job's output");
    return g_steal_pointer(&page);
}
