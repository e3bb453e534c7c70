#include "snapshots/lines.h"

#include <string.h>

#include "common/error.h"
#include "common/libgit2.h"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(git_merge_file_result, git_merge_file_result_free)

/* Setting libgit2 up loads certificates, which must not be repeated for each file. */
static void
keep_library(void)
{
    static gsize is_kept;
    if (g_once_init_enter(&is_kept)) {
        git_libgit2_init();
        g_once_init_leave(&is_kept, TRUE);
    }
}

static gboolean
check(int code, GError **error)
{
    const git_error *last = code < 0 ? git_error_last() : NULL;
    return code >= 0 || ws_fail(error, WS_ERROR_FAILED, "cannot compare the lines: %s",
                                last != NULL ? last->message : "libgit2 gives no reason");
}

static gboolean
compare(const char *old, const char *new, guint context, git_diff_hunk_cb on_hunk,
        git_diff_line_cb on_line, gpointer data, GError **error)
{
    git_diff_options options = {.version = GIT_DIFF_OPTIONS_VERSION,
                                .flags = GIT_DIFF_FORCE_TEXT,
                                .context_lines = context};
    keep_library();
    return check(git_diff_buffers(old, strlen(old), NULL, new, strlen(new), NULL, &options, NULL,
                                  NULL, on_hunk, on_line, data),
                 error);
}

static int
append_hunk(const git_diff_delta *delta, const git_diff_hunk *hunk, void *out)
{
    g_string_append_len(out, hunk->header, (gssize)hunk->header_len);
    return 0;
}

static int
append_line(const git_diff_delta *delta, const git_diff_hunk *hunk, const git_diff_line *line,
            void *out)
{
    if (strchr(" +-", line->origin) != NULL)
        g_string_append_c(out, line->origin);
    g_string_append_len(out, line->content, (gssize)line->content_len);
    return 0;
}

gboolean
ws_lines_append_diff(GString *out, const char *old, const char *new, GError **error)
{
    return compare(old, new, 3, append_hunk, append_line, out, error);
}

/* Lines from @start, which counts from 0, up to @end. */
typedef struct {
    int start;
    int end;
} Span;

typedef struct {
    Span old;
    Span new;
} Hunk;

/* A diff numbers an empty span by the line before it. */
static Span
span_of(int start, int count)
{
    return (Span){start - (count > 0), start - (count > 0) + count};
}

static int
collect_hunk(const git_diff_delta *delta, const git_diff_hunk *hunk, void *hunks)
{
    Hunk found = {span_of(hunk->old_start, hunk->old_lines),
                  span_of(hunk->new_start, hunk->new_lines)};
    g_array_append_val(hunks, found);
    return 0;
}

static GArray *
find_hunks(const char *old, const char *new, GError **error)
{
    g_autoptr(GArray) hunks = g_array_new(FALSE, FALSE, sizeof(Hunk));
    return compare(old, new, 0, collect_hunk, NULL, hunks, error) ? g_steal_pointer(&hunks) : NULL;
}

static const char *
skip_lines(const char *at, int count)
{
    for (; count > 0 && *at != '\0'; count--) {
        at = strchrnul(at, '\n');
        at += *at == '\n';
    }
    return at;
}

/* NULL unless each hunk of @undone is an insertion, and no hunk of @later reaches into one. */
static char *
drop_insertions(const GArray *undone, const GArray *later, const char *present)
{
    g_autoptr(GString) out = g_string_new(NULL);
    int line = 0;
    int shift = 0;
    for (guint i = 0, next = 0; i < undone->len; i++) {
        Hunk hunk = g_array_index(undone, Hunk, i);
        for (; next < later->len && g_array_index(later, Hunk, next).old.end <= hunk.new.start;
             next++)
            shift =
                g_array_index(later, Hunk, next).new.end - g_array_index(later, Hunk, next).old.end;
        if (hunk.old.start != hunk.old.end ||
            (next < later->len && g_array_index(later, Hunk, next).old.start < hunk.new.end))
            return NULL;
        const char *start = skip_lines(present, hunk.new.start + shift - line);
        g_string_append_len(out, present, start - present);
        present = skip_lines(start, hunk.new.end - hunk.new.start);
        line = hunk.new.end + shift;
    }
    return g_strconcat(out->str, present, NULL);
}

static git_merge_file_input
merge_input(const char *text)
{
    return (git_merge_file_input){GIT_MERGE_FILE_INPUT_VERSION, text, strlen(text), NULL, 0};
}

gboolean
ws_lines_undo(const char *before, const char *after, const char *present, char **out_text,
              GError **error)
{
    git_merge_file_input inputs[] = {merge_input(after), merge_input(present), merge_input(before)};
    g_auto(git_merge_file_result) result = {0};
    keep_library();
    if (!check(git_merge_file(&result, &inputs[0], &inputs[1], &inputs[2], NULL), error))
        return FALSE;
    if (result.automergeable) {
        *out_text = g_strndup(result.len > 0 ? result.ptr : "", result.len);
        return TRUE;
    }
    g_autoptr(GArray) undone = find_hunks(before, after, error);
    g_autoptr(GArray) later = undone == NULL ? NULL : find_hunks(after, present, error);
    if (later != NULL)
        *out_text = drop_insertions(undone, later, present);
    return later != NULL;
}
