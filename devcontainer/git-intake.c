#include "devcontainer/git-intake.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <string.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/files.h"
#include "devcontainer/git-fetch.h"

#define BRANCHES "refs/heads/"
#define SYMBOLIC "ref: " BRANCHES
#define ID "[0-9a-f]{40}([0-9a-f]{24})?"
#define OBJECT "[0-9a-f]{2}/[0-9a-f]{38}([0-9a-f]{24})?|pack/[a-z]{1,16}-" ID "\\.(pack|idx)"
#define MAX_REF_BYTES 1024
#define MAX_PACKED_REFS_BYTES (64 * 1024 * 1024)
#define CHUNK_SIZE (256 * 1024)

typedef struct archive Archive;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_free)

typedef struct {
    GInputStream *stream;
    char *chunk;
    Archive *tar;
    const char *folder;
    GHashTable *branches;
    char *head;
    guint64 size;
} Intake;

static gboolean
is_object(const char *name)
{
    static GRegex *regex;
    if (g_once_init_enter(&regex))
        g_once_init_leave(&regex, g_regex_new("^objects/(" OBJECT ")\\z", G_REGEX_RAW, 0, NULL));
    return g_regex_match(regex, name, 0, NULL);
}

gboolean
ws_git_fetch_takes(const char *name)
{
    return g_strv_contains((const char *[]){"HEAD", "packed-refs", "shallow", NULL}, name) ||
           (g_str_has_prefix(name, BRANCHES) && !g_str_has_suffix(name, ".lock")) ||
           is_object(name);
}

static la_ssize_t
on_read(Archive *tar, void *data, const void **out_bytes)
{
    Intake *intake = data;
    *out_bytes = intake->chunk;
    return g_input_stream_read(intake->stream, intake->chunk, CHUNK_SIZE, NULL, NULL);
}

static gboolean
fail_cut_short(GError **error)
{
    return ws_fail(error, WS_ERROR_FAILED, "the repository could not be read to its end");
}

static gboolean
write_file(const Intake *intake, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(intake->folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    if (!ws_make_folder(parent, error))
        return FALSE;
    ws_autofd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return ws_fail_errno(error, "cannot write %s", path);
    char block[16 * 1024];
    for (la_ssize_t count; (count = archive_read_data(intake->tar, block, sizeof block)) != 0;) {
        if (count < 0)
            return fail_cut_short(error);
        if (!ws_fd_write_all(fd, block, count))
            return ws_fail_errno(error, "cannot write %s", path);
    }
    return TRUE;
}

/* The first @limit bytes of the file at hand. */
static char *
read_text(const Intake *intake, gsize limit, GError **error)
{
    g_autofree char *text = g_malloc0(limit + 1);
    if (archive_read_data(intake->tar, text, limit) < 0) {
        fail_cut_short(error);
        return NULL;
    }
    return g_strchomp(g_steal_pointer(&text));
}

static gboolean
add_branch(const Intake *intake, const char *name, const char *id, GError **error)
{
    g_hash_table_insert(intake->branches, g_strndup(name, MAX_REF_BYTES),
                        g_strndup(id, MAX_REF_BYTES));
    return g_hash_table_size(intake->branches) <= WS_GIT_MAX_BRANCHES ||
           ws_fail(error, WS_ERROR_UNSUPPORTED,
                   "the repository has more than %d branches; delete some in the workspace",
                   WS_GIT_MAX_BRANCHES);
}

/* A branch's own file goes before its line here, whichever comes first. */
static gboolean
read_packed_refs(const Intake *intake, guint64 size, GError **error)
{
    if (size > MAX_PACKED_REFS_BYTES)
        return ws_fail(error, WS_ERROR_UNSUPPORTED, "the repository's packed-refs is over 64 MiB");
    g_autofree char *text = read_text(intake, size, error);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL;) {
        const char *id = strsep(&line, " ");
        if (line != NULL && g_str_has_prefix(line, BRANCHES) &&
            !g_hash_table_contains(intake->branches, line + strlen(BRANCHES)) &&
            !add_branch(intake, line + strlen(BRANCHES), id, error))
            return FALSE;
    }
    return text != NULL;
}

static gboolean
take_file(Intake *intake, struct archive_entry *entry, GError **error)
{
    const char *name = archive_entry_pathname(entry);
    guint64 size = archive_entry_size(entry);
    if (name == NULL || archive_entry_filetype(entry) != AE_IFREG || !ws_git_fetch_takes(name))
        return ws_fail(error, WS_ERROR_CORRUPT, "%.200s is neither an object nor a ref",
                       name != NULL ? name : "a file");
    if (size > WS_GIT_FETCH_MAX_BYTES - intake->size)
        return ws_fail(error, WS_ERROR_UNSUPPORTED, "the repository is larger than %d GiB",
                       WS_GIT_FETCH_MAX_GIB);
    intake->size += size;
    if (is_object(name) || g_str_equal(name, "shallow"))
        return write_file(intake, name, error);
    if (g_str_equal(name, "packed-refs"))
        return read_packed_refs(intake, size, error);

    g_autofree char *text = read_text(intake, MAX_REF_BYTES, error);
    if (text == NULL || !g_str_equal(name, "HEAD"))
        return text != NULL && add_branch(intake, name + strlen(BRANCHES), text, error);
    g_free(intake->head);
    intake->head = g_steal_pointer(&text);
    return TRUE;
}

static gboolean
take_all(Intake *intake, GError **error)
{
    archive_read_support_format_tar(intake->tar);
    int result = archive_read_open(intake->tar, intake, NULL, on_read, NULL);
    struct archive_entry *entry = NULL;
    for (guint count = 0; result >= ARCHIVE_WARN; count++) {
        if ((result = archive_read_next_header(intake->tar, &entry)) == ARCHIVE_EOF)
            return TRUE;
        if (count == WS_GIT_FETCH_MAX_FILES)
            return ws_fail(error, WS_ERROR_UNSUPPORTED, "the repository has more than %d files",
                           WS_GIT_FETCH_MAX_FILES);
        if (result >= ARCHIVE_WARN && !take_file(intake, entry, error))
            return FALSE;
    }
    return fail_cut_short(error);
}

GHashTable *
ws_git_take_in(GInputStream *tar, const char *folder, GError **error)
{
    g_autoptr(GHashTable) branches = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *chunk = g_malloc(CHUNK_SIZE);
    g_autoptr(Archive) archive = archive_read_new();
    Intake intake = {tar, chunk, archive, folder, branches, NULL, 0};
    gboolean is_whole = take_all(&intake, error);
    g_autofree char *head = intake.head;
    if (!is_whole)
        return NULL;

    /* A branch with no commit yet gives no HEAD. */
    g_hash_table_remove(branches, "HEAD");
    const char *id = head != NULL && g_str_has_prefix(head, SYMBOLIC)
                         ? g_hash_table_lookup(branches, head + strlen(SYMBOLIC))
                         : head;
    if (id != NULL)
        g_hash_table_insert(branches, g_strdup("HEAD"), g_strdup(id));
    return g_steal_pointer(&branches);
}
