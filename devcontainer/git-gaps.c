/* This reads the index and never opens the repository, so that it does not matter who owns it or
 * what its configuration includes. */
#include "devcontainer/git-gaps.h"

#include <string.h>

#include "common/libgit2.h"
#include "devcontainer/beneath.h"

#define LFS_POINTER_START "version https://git-lfs."
#define LFS_POINTER_MAX_BYTES 1024
#define ATTRIBUTES_MAX_BYTES (256 * 1024)
#define MAX_NAMED 5

typedef gboolean EntryTest(const char *folder, const git_index_entry *entry);

/* Whether @text is among the first @limit bytes of the file. */
static gboolean
file_holds(const char *folder, const char *path, gsize limit, const char *text)
{
    g_autoptr(GBytes) bytes = ws_beneath_read(folder, path, limit, NULL);
    gsize size = 0;
    const void *data = bytes == NULL ? NULL : g_bytes_get_data(bytes, &size);
    return data != NULL && memmem(data, size, text, strlen(text)) != NULL;
}

static gboolean
is_empty_submodule(const char *folder, const git_index_entry *entry)
{
    if (entry->mode != GIT_FILEMODE_COMMIT)
        return FALSE;
    g_autofree char *path = ws_beneath_resolve(folder, entry->path, NULL);
    g_autoptr(GDir) contents = path == NULL ? NULL : g_dir_open(path, 0, NULL);
    return contents == NULL || g_dir_read_name(contents) == NULL;
}

static gboolean
turns_on_lfs(const char *folder, const git_index_entry *entry)
{
    return g_str_has_suffix(entry->path, ".gitattributes") &&
           file_holds(folder, entry->path, ATTRIBUTES_MAX_BYTES, "filter=lfs");
}

static gboolean
is_lfs_pointer(const char *folder, const git_index_entry *entry)
{
    return entry->file_size < LFS_POINTER_MAX_BYTES &&
           file_holds(folder, entry->path, strlen(LFS_POINTER_START), LFS_POINTER_START);
}

/* The paths that pass @test, as prose; NULL if none does. */
static char *
name_entries(const char *folder, const char *name, git_index *index, EntryTest *test)
{
    g_autoptr(GString) names = g_string_new(NULL);
    guint count = 0;
    for (gsize i = 0; i < git_index_entrycount(index); i++) {
        const git_index_entry *entry = git_index_get_byindex(index, i);
        if (test(folder, entry) && ++count <= MAX_NAMED)
            g_string_append_printf(names, "%s%s%s%s", count > 1 ? ", " : "", name,
                                   *name != '\0' ? "/" : "", entry->path);
    }
    if (count > MAX_NAMED)
        g_string_append_printf(names, " and %u more", count - MAX_NAMED);
    return count == 0 ? NULL : g_strdup(names->str);
}

static void
warn_of_entries(const WsProgress *progress, const char *what, const char *names, const char *fix)
{
    if (names == NULL)
        return;
    g_autofree char *warning = g_strdup_printf(
        "%s: %s; to have them, run `%s` in a clone and give that folder", what, names, fix);
    ws_progress_warn(progress, warning);
}

void
ws_git_warn_of_gaps(const char *checkout, const char *git_folder, const char *name,
                    const WsProgress *progress)
{
    g_autofree char *path = ws_beneath_resolve(git_folder, "index", NULL);
    if (path == NULL || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return;
    g_auto(WsLibgit2) library = git_libgit2_init();
    g_autoptr(git_index) index = NULL;
    if (library < 0 || git_index_open(&index, path) < 0) {
        ws_progress_warn(progress, "git's index cannot be read, so submodules and LFS files were "
                                   "not checked; they are copied as they are");
        return;
    }

    g_autofree char *submodules = name_entries(checkout, name, index, is_empty_submodule);
    warn_of_entries(progress, "these submodules are empty", submodules,
                    "git submodule update --init --recursive");

    g_autofree char *attributes = name_entries(checkout, name, index, turns_on_lfs);
    g_autofree char *pointers =
        attributes == NULL ? NULL : name_entries(checkout, name, index, is_lfs_pointer);
    warn_of_entries(progress, "these LFS files are only pointers", pointers, "git lfs pull");
}
