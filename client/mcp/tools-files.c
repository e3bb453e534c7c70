/* The tools read_file, write_file and edit_file. Their paths are only ever the workspace's. */
#include "client/cli/print.h"
#include "client/mcp/page.h"
#include "client/mcp/replace.h"
#include "client/mcp/tools.h"

#define MAX_EDITED (8 * 1024 * 1024)
#define MAX_SEARCHED (256 * 1024 * 1024) /* for the start of a line */
#define BLOCK_SIZE (64 * 1024)

/* The suffix for @route with the call's path and user. */
static GString *
start_suffix(const WsMcpCall *call, const char *route)
{
    GString *suffix = g_string_new(route);
    ws_query_add(suffix, "path", ws_mcp_text(call, "path"));
    if (ws_mcp_text(call, "user") != NULL)
        ws_query_add(suffix, "user", ws_mcp_text(call, "user"));
    return suffix;
}

static json_object *
look_at(WsMcpCall *call, const char *route, GError **error)
{
    g_autoptr(GString) suffix = start_suffix(call, route);
    return ws_mcp_ask(call, "GET", suffix->str, NULL, error);
}

static GInputStream *
open_file(WsMcpCall *call, gint64 offset, gsize length, GError **error)
{
    g_autoptr(GString) suffix = start_suffix(call, "/fs/content");
    g_string_append_printf(suffix, "&offset=%" G_GINT64_FORMAT, offset);
    if (length > 0)
        g_string_append_printf(suffix, "&length=%zu", length);
    g_autofree char *path = ws_cli_workspace_path(call->workspace, suffix->str, error);
    g_auto(WsDownload) download = {0};
    if (path == NULL || !ws_client_download(call->cli.client, path, &download, error))
        return NULL;
    return download.bytes != NULL
               ? g_steal_pointer(&download.bytes)
               : ws_fail_null(error, WS_ERROR_CORRUPT, "the daemon did not send the file");
}

/* Up to @length bytes from @offset. */
static GBytes *
read_bytes(WsMcpCall *call, gint64 offset, gsize length, GError **error)
{
    g_autoptr(GInputStream) stream = open_file(call, offset, length, error);
    g_autofree char *bytes = g_malloc(length);
    gsize size = 0;
    if (stream == NULL ||
        !g_input_stream_read_all(stream, bytes, length, &size, call->cancellable, error))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

/* The offset at which @line starts, or -1. */
static gint64
find_line(WsMcpCall *call, gint64 line, GError **error)
{
    g_autoptr(GInputStream) stream = open_file(call, 0, MAX_SEARCHED, error);
    g_autofree char *block = g_malloc(BLOCK_SIZE);
    gint64 offset = 0;
    gint64 reached = 1;
    gssize count = stream != NULL ? 1 : -1;
    while (count > 0) {
        count = g_input_stream_read(stream, block, BLOCK_SIZE, call->cancellable, error);
        for (gssize i = 0; i < count; i++, offset++) {
            if (reached == line)
                return offset;
            reached += block[i] == '\n';
        }
    }
    if (count == 0)
        ws_error_set(error, WS_ERROR_INVALID,
                     offset < MAX_SEARCHED ? "the file ends before line %" G_GINT64_FORMAT
                                           : "line %" G_GINT64_FORMAT
                                             " is too far in; give offset, or use exec",
                     line);
    return -1;
}

static gsize
measure_lines(const char *bytes, gsize size, gint64 count)
{
    gsize length = 0;
    while (length < size && count > 0)
        count -= bytes[length++] == '\n';
    return length;
}

/* More than a page can hold, even of CRLFs, so that one sees whether the file goes on. */
static gsize
window_for(gsize room)
{
    return 2 * room + 8;
}

/* These two give how many bytes they took. */
static gsize
add_base64(GString *out, const char *bytes, gsize size, gsize room)
{
    gsize taken = MIN(size, room / 4 * 3);
    g_autofree char *text = g_base64_encode((const guint8 *)bytes, taken);
    g_string_append(out, text);
    return taken;
}

static gsize
add_text(GString *out, const char *bytes, gsize size, gsize room)
{
    gsize taken = ws_page_add_start(out, bytes, size, room,
                                    size == window_for(room) ? WS_PAGE_GOES_ON : WS_PAGE_PLAIN);
    if (out->len != taken || memcmp(out->str, bytes, taken) != 0) {
        ws_page_end_line(out);
        g_string_append(out, "[Not the exact bytes: CRLF is shown as a newline, and a control or a "
                             "byte that is not UTF-8 as \\xNN. For those, set base64.]");
    }
    return taken;
}

static gboolean
show_file(WsMcpCall *call, GError **error)
{
    gint64 line = ws_mcp_number(call, "line", 0);
    gint64 offset = ws_mcp_number(call, "offset", 0);
    if (line > 0 && offset > 0)
        return ws_fail(error, WS_ERROR_INVALID, "give either line or offset");
    if (line > 1 && (offset = find_line(call, line, error)) < 0)
        return FALSE;
    gsize room = ws_mcp_room(call);
    g_autoptr(GBytes) window = read_bytes(call, offset, window_for(room), error);
    if (window == NULL)
        return FALSE;
    gsize size = 0;
    const char *bytes = g_bytes_get_data(window, &size);
    gboolean wants_base64 = ws_mcp_flag(call, "base64");
    if (size == 0) {
        g_string_append(call->out,
                        offset == 0 ? "[The file is empty.]" : "[The file ends earlier.]");
        return TRUE;
    }
    if (!wants_base64 && memchr(bytes, '\0', size) != NULL) {
        g_string_append(call->out, "[This is a binary file. Set base64 to read its bytes, or "
                                   "examine it with exec.]");
        return TRUE;
    }
    gsize wanted = measure_lines(bytes, size, ws_mcp_number(call, "lines", G_MAXINT64));
    gsize taken = (wants_base64 ? add_base64 : add_text)(call->out, bytes, wanted, room);
    if (taken < size) {
        ws_page_end_line(call->out);
        g_string_append_printf(call->out,
                               "[Cut: the file goes on. To read on, call read_file with offset "
                               "%" G_GINT64_FORMAT ".]",
                               offset + (gint64)taken);
    }
    return TRUE;
}

static gboolean
list_folder(WsMcpCall *call, GError **error)
{
    g_autoptr(json_object) entries = look_at(call, "/fs/list", error);
    if (entries == NULL)
        return FALSE;
    g_string_printf(call->out, "[A folder with %zu entries]\n", json_object_array_length(entries));
    for (gsize i = 0; i < json_object_array_length(entries); i++) {
        json_object *entry = json_object_array_get_idx(entries, i);
        g_autofree char *name = ws_print_field(entry, "name");
        g_autofree char *target = ws_print_field(entry, "target");
        const char *type = ws_member_text(entry, "type");
        if (g_str_equal(type, "folder"))
            g_string_append_printf(call->out, "%s/\n", name);
        else if (*target != '\0')
            g_string_append_printf(call->out, "%s -> %s\n", name, target);
        else if (g_str_equal(type, "file"))
            g_string_append_printf(call->out, "%s (%s bytes)\n", name,
                                   ws_member_text(entry, "size"));
        else
            g_string_append_printf(call->out, "%s (%s)\n", name, type);
    }
    return TRUE;
}

/* Most paths are files, so that is tried first. */
static gboolean
read_path(WsMcpCall *call, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (show_file(call, &failure))
        return TRUE;
    g_autoptr(GError) second = NULL;
    if (g_error_matches(failure, WS_ERROR, WS_ERROR_INVALID) && list_folder(call, &second))
        return TRUE;
    gboolean is_folder = second != NULL && !g_error_matches(second, WS_ERROR, WS_ERROR_INVALID);
    g_propagate_error(error, is_folder ? g_steal_pointer(&second) : g_steal_pointer(&failure));
    return FALSE;
}

static json_object *
put(WsMcpCall *call, GBytes *bytes, GError **error)
{
    g_autoptr(GString) suffix = start_suffix(call, "/fs/content");
    g_autofree char *path = ws_cli_workspace_path(call->workspace, suffix->str, error);
    return path != NULL ? ws_client_put(call->cli.client, path, bytes, error) : NULL;
}

/* GLib's decoder skips whatever it does not understand. */
static GBytes *
decode(const char *text, gsize length, GError **error)
{
    g_autoptr(GString) bare = g_string_sized_new(length);
    for (gsize i = 0; i < length; i++) {
        if (!g_ascii_isspace(text[i]))
            g_string_append_c(bare, text[i]);
    }
    gsize size = 0;
    g_autofree guint8 *bytes = g_base64_decode(bare->str, &size);
    g_autofree char *again = g_base64_encode(bytes, size);
    if (strlen(again) != bare->len || !g_str_equal(again, bare->str))
        return ws_fail_null(error, WS_ERROR_INVALID, "content is not base64, with its padding");
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

static gboolean
write_file(WsMcpCall *call, GError **error)
{
    const char *content = ws_mcp_text(call, "content");
    gsize length = json_object_get_string_len(json_object_object_get(call->arguments, "content"));
    g_autoptr(GBytes) bytes =
        ws_mcp_flag(call, "base64") ? decode(content, length, error) : g_bytes_new(content, length);
    g_autoptr(WsLock) lock = bytes != NULL ? ws_mcp_enter(call, error) : NULL;
    g_autoptr(json_object) entry = lock != NULL ? put(call, bytes, error) : NULL;
    if (entry == NULL)
        return FALSE;
    g_autofree char *path = ws_print_field(entry, "path");
    g_string_printf(call->out, "Wrote %zu bytes to %s.", g_bytes_get_size(bytes), path);
    return TRUE;
}

static gboolean
edit_file(WsMcpCall *call, GError **error)
{
    g_autoptr(WsLock) lock = ws_mcp_enter(call, error);
    g_autoptr(GBytes) before = lock != NULL ? read_bytes(call, 0, MAX_EDITED + 1, error) : NULL;
    if (before == NULL)
        return FALSE;
    if (g_bytes_get_size(before) > MAX_EDITED)
        return ws_fail(error, WS_ERROR_INVALID,
                       "the file is larger than %d MiB; change it with a command",
                       MAX_EDITED >> 20);
    WsReplacement replacement = {ws_mcp_text(call, "old_text"), ws_mcp_text(call, "new_text"),
                                 ws_mcp_flag(call, "replace_all"), MAX_EDITED};
    WsReplaced replaced;
    g_autoptr(GBytes) after = ws_replace(before, &replacement, &replaced, error);
    g_autoptr(json_object) entry = after != NULL ? put(call, after, error) : NULL;
    if (entry == NULL)
        return FALSE;
    g_autofree char *path = ws_print_field(entry, "path");
    if (replaced.count == 1)
        g_string_printf(call->out, "Edited %s at line %zu.", path, replaced.first_line);
    else
        g_string_printf(call->out, "Edited %s in %zu places, from line %zu on.", path,
                        replaced.count, replaced.first_line);
    return TRUE;
}

#define PATH_PARAMETER                                                                             \
    {                                                                                              \
        "path", WS_PARAMETER_TEXT, "In the workspace: absolute, or relative to its folder",        \
            .is_required = TRUE                                                                    \
    }
#define USER_PARAMETER                                                                             \
    {                                                                                              \
        "user", WS_PARAMETER_TEXT,                                                                 \
            .description = "As whom, such as root. Default: the workspace's user"                  \
    }

const WsTool ws_file_tools[] = {
    {"read_file",
     "Read a file or folder",
     "Read a page of a file in the workspace, or list a folder. To search, use exec with grep -n, "
     "and then give line.",
     WS_TOOL_ON_WORKSPACE | WS_TOOL_READS,
     read_path,
     {PATH_PARAMETER,
      {"line", WS_PARAMETER_NUMBER, "Start at this line; the first is 1", .min = 1,
       .max = G_MAXINT},
      {"lines", WS_PARAMETER_NUMBER, "Read no more lines than this", .min = 1, .max = G_MAXINT},
      {"offset", WS_PARAMETER_NUMBER, "Start at this byte, as a page that was cut says",
       .max = (gint64)1 << 50},
      {"base64", WS_PARAMETER_FLAG, .description = "Give the exact bytes, in base64"},
      USER_PARAMETER}},
    {"write_file",
     "Write a file",
     "Create a file in the workspace, with its folders, or replace all of one. To change a part, "
     "use edit_file.",
     WS_TOOL_ON_WORKSPACE | WS_TOOL_DESTROYS,
     write_file,
     {PATH_PARAMETER,
      {"content", WS_PARAMETER_CONTENT, "All that it is to hold", .is_required = TRUE},
      {"base64", WS_PARAMETER_FLAG, .description = "The content is in base64"},
      USER_PARAMETER}},
    {"edit_file",
     "Edit a file",
     "Replace a piece of text in a file of the workspace. Quote it exactly, with its indentation, "
     "and with enough of the lines around it that it occurs only once.",
     WS_TOOL_ON_WORKSPACE | WS_TOOL_DESTROYS,
     edit_file,
     {PATH_PARAMETER,
      {"old_text", WS_PARAMETER_TEXT, "What is there", .is_required = TRUE},
      {"new_text", WS_PARAMETER_TEXT, "What is to be there instead", .is_required = TRUE},
      {"replace_all", WS_PARAMETER_FLAG, .description = "Replace it wherever it occurs"},
      USER_PARAMETER}},
    {0},
};
