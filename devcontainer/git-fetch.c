#include "devcontainer/git-fetch.h"

#include <string.h>
#include <sys/stat.h>

#include "common/error.h"
#include "common/files.h"
#include "common/libgit2.h"
#include "common/text.h"
#include "devcontainer/beneath.h"
#include "devcontainer/git-intake.h"
#include "devcontainer/git-program.h"

/* In the temporary repository, where nothing else is. */
#define OFFERED "refs/offered/"
#define MAX_BRANCH_LENGTH 250

/* Their names go into a URL. */
#define MAX_PACKS_NAMED 100

typedef struct {
    const WsGitTarget *target;
    const char *folder; /* the temporary repository */
    const char *prefix; /* of the refs that are set */
    const WsProgress *progress;
} Fetch;

void
ws_git_target_free(WsGitTarget *target)
{
    g_free(target->objects);
    g_free(target->format);
    g_strfreev(target->packs);
    g_free(target);
}

static gint64
size_of_pack(const char *folder, const char *name)
{
    g_autofree char *path = g_strdup_printf("%s/%s.pack", folder, name);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

static int
compare_packs(gconstpointer a, gconstpointer b, gpointer folder)
{
    gint64 first = size_of_pack(folder, *(const char *const *)a);
    gint64 second = size_of_pack(folder, *(const char *const *)b);
    return (first < second) - (first > second);
}

static GStrv
list_packs(const char *objects)
{
    g_autofree char *folder = g_build_filename(objects, "pack", NULL);
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; files != NULL && (name = g_dir_read_name(files)) != NULL;) {
        if (g_str_has_suffix(name, ".idx"))
            g_ptr_array_add(names, g_strndup(name, strlen(name) - strlen(".idx")));
    }
    g_ptr_array_sort_with_data(names, compare_packs, folder);
    g_ptr_array_set_size(names, (int)MIN(names->len, MAX_PACKS_NAMED));
    g_ptr_array_add(names, NULL);
    return (GStrv)g_ptr_array_free(names, FALSE);
}

WsGitTarget *
ws_git_target_find(GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autofree char *answer = ws_git_run(&(WsGitCall){0}, &failure, "rev-parse",
                                         "--show-object-format", "--git-path", "objects", NULL);
    if (g_error_matches(failure, WS_ERROR, WS_ERROR_FAILED))
        return ws_fail_null(error, WS_ERROR_NOT_FOUND,
                            "there is no repository here to fetch into (%s); go to your clone, or "
                            "run `git init`",
                            failure->message);
    if (answer == NULL) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    char *path = g_strchomp(answer);
    g_autoptr(WsGitTarget) target = g_new0(WsGitTarget, 1);
    target->format = g_strdup(strsep(&path, "\n"));
    if ((target->objects = ws_real_path(path != NULL ? path : "", error)) == NULL)
        return NULL;
    target->packs = list_packs(target->objects);
    return g_steal_pointer(&target);
}

static gboolean
put(const Fetch *fetch, const char *name, const char *text, GError **error)
{
    g_autofree char *path = g_build_filename(fetch->folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    return ws_make_folder(parent, error) &&
           g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, error);
}

/* It borrows the target's objects, in the place of the packs that were not sent. */
static gboolean
make_repository(const Fetch *fetch, GError **error)
{
    g_autofree char *config = g_strdup_printf("[core]\nrepositoryformatversion = 1\nbare = true\n"
                                              "[extensions]\nobjectformat = %s\n",
                                              fetch->target->format);
    g_autofree char *refs = g_build_filename(fetch->folder, "refs", NULL);
    return put(fetch, "config", config, error) &&
           put(fetch, "HEAD", "ref: refs/heads/none\n", error) &&
           put(fetch, "objects/info/alternates", fetch->target->objects, error) &&
           ws_make_folder(refs, error);
}

static void
fetched_ref_free(gpointer data)
{
    WsFetchedRef *ref = data;
    g_free(ref->branch);
    g_free(ref->ref);
    g_free(ref->commit);
    g_free(ref->previous);
    g_free(ref);
}

static void
warn_of_branch(const Fetch *fetch, const char *branch, const char *reason)
{
    g_autofree char *warning = g_strdup_printf("the branch %.100s is skipped: %s", branch, reason);
    ws_progress_warn(fetch->progress, warning);
}

/* Git allows names that steer a terminal, and would print them. */
static gboolean
is_branch_name(const char *name)
{
    g_autofree char *full_name = g_strconcat(OFFERED, name, NULL);
    g_autofree char *escaped = ws_text_escape_name(name);
    g_auto(WsLibgit2) library = git_libgit2_init();
    int is_valid = 0;
    return library > 0 && strlen(name) <= MAX_BRANCH_LENGTH && g_str_equal(escaped, name) &&
           !g_str_has_prefix(name, "HEAD/") &&
           git_reference_name_is_valid(&is_valid, full_name) == 0 && is_valid;
}

static gboolean
is_id(const Fetch *fetch, const char *text)
{
    gsize length = g_str_equal(fetch->target->format, "sha1") ? 40 : 64;
    return strspn(text, "0123456789abcdef") == length && text[length] == '\0';
}

/* The WsFetchedRefs for those of @branches that are wanted and well-formed. */
static GPtrArray *
choose(const Fetch *fetch, GHashTable *branches, const char *wanted)
{
    GPtrArray *refs = g_ptr_array_new_with_free_func(fetched_ref_free);
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(branches), (GCompareFunc)strcmp);
    for (const GList *item = names; item != NULL; item = item->next) {
        const char *name = item->data;
        const char *id = g_hash_table_lookup(branches, name);
        if (wanted != NULL && !g_str_equal(name, wanted))
            continue;
        if (!is_branch_name(name) || !is_id(fetch, id)) {
            warn_of_branch(fetch, name,
                           is_id(fetch, id) ? "its name is not a valid one"
                                            : "it holds no id of the kind that is used here");
            continue;
        }
        WsFetchedRef *ref = g_new(WsFetchedRef, 1);
        *ref = (WsFetchedRef){g_strdup(name), g_strconcat(fetch->prefix, name, NULL), g_strdup(id),
                              NULL};
        g_ptr_array_add(refs, ref);
    }
    return refs;
}

/* Drops those of @refs that name no commit, and puts the others in the temporary repository. */
static gboolean
offer(const Fetch *fetch, GPtrArray *refs, GError **error)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    for (guint i = 0; i < refs->len; i++)
        g_string_append_printf(lines, "%s\n", ((const WsFetchedRef *)refs->pdata[i])->commit);
    g_autofree char *answer = ws_git_run(&(WsGitCall){"/", fetch->folder, lines->str, TRUE}, error,
                                         "cat-file", "--batch-check=%(objecttype)", NULL);
    if (answer == NULL)
        return FALSE;
    g_string_truncate(lines, 0);
    char *types = answer;
    for (guint i = 0; i < refs->len;) {
        const WsFetchedRef *ref = refs->pdata[i];
        if (g_strcmp0(strsep(&types, "\n"), "commit") == 0) {
            g_string_append_printf(lines, "%s " OFFERED "%s\n", ref->commit, ref->branch);
            i++;
        } else {
            warn_of_branch(fetch, ref->branch, "it names no commit that the repository has");
            g_ptr_array_remove_index(refs, i);
        }
    }
    return put(fetch, "packed-refs", lines->str, error);
}

/* The commit of each ref that the target has below the prefix, by the ref's name. */
static GHashTable *
read_present(const Fetch *fetch, GError **error)
{
    g_autofree char *text = ws_git_run(&(WsGitCall){0}, error, "for-each-ref",
                                       "--format=%(objectname) %(refname)", fetch->prefix, NULL);
    if (text == NULL)
        return NULL;
    GHashTable *commits = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL;) {
        const char *commit = strsep(&line, " ");
        if (line != NULL)
            g_hash_table_insert(commits, g_strdup(line), g_strdup(commit));
    }
    return commits;
}

/* The pack is kept as it is, since unpacking would let a small one fill the disk. */
static gboolean
transfer(const Fetch *fetch, GPtrArray *refs, GError **error)
{
    g_autofree char *refspec = g_strconcat("+" OFFERED "*:", fetch->prefix, "*", NULL);
    g_autoptr(GHashTable) before = read_present(fetch, error);
    g_autofree char *said =
        before == NULL
            ? NULL
            : ws_git_run(&(WsGitCall){.is_bounded = TRUE}, error, "-c", "fetch.fsckObjects=true",
                         "-c", "fetch.unpackLimit=1", "-c", "protocol.file.allow=always", "fetch",
                         "--atomic", "--no-tags", "--no-prune", "--no-recurse-submodules",
                         "--no-write-fetch-head", "--no-write-commit-graph", "--no-auto-gc",
                         fetch->folder, refspec, NULL);
    g_autoptr(GHashTable) after = said == NULL ? NULL : read_present(fetch, error);
    for (guint i = 0; after != NULL && i < refs->len; i++) {
        WsFetchedRef *ref = refs->pdata[i];
        ref->previous = g_strdup(g_hash_table_lookup(before, ref->ref));
        /* The one case in which git leaves a ref out and still succeeds. */
        if (g_strcmp0(g_hash_table_lookup(after, ref->ref), ref->commit) != 0)
            return ws_fail(error, WS_ERROR_CONFLICT,
                           "the history of %s is shallow, and does not join the one here; run `git "
                           "fetch --unshallow` in the workspace",
                           ref->branch);
    }
    return after != NULL;
}

GPtrArray *
ws_git_fetch(const WsGitTarget *target, GInputStream *tar, const char *workspace,
             const char *branch, const WsProgress *progress, GError **error)
{
    g_autoptr(WsScratch) scratch = ws_scratch_new(g_get_tmp_dir(), error);
    g_autofree char *folder = scratch == NULL ? NULL : ws_real_path(scratch, error);
    g_autofree char *prefix = g_strdup_printf("refs/remotes/workspace/%s/", workspace);
    Fetch fetch = {target, folder, prefix, progress};
    g_autoptr(GHashTable) branches = folder == NULL ? NULL : ws_git_take_in(tar, folder, error);
    if (branches == NULL || !make_repository(&fetch, error))
        return NULL;
    g_autoptr(GPtrArray) refs = choose(&fetch, branches, branch);
    if (!offer(&fetch, refs, error))
        return NULL;
    if (refs->len == 0 && branch != NULL)
        return ws_fail_null(error, WS_ERROR_NOT_FOUND,
                            "%s has no branch \"%s\"; leave the name out to fetch all that it has",
                            workspace, branch);
    if (refs->len == 0)
        return ws_fail_null(error, WS_ERROR_NOT_FOUND,
                            "%s has no commit to fetch; commit the work there first", workspace);
    return transfer(&fetch, refs, error) ? g_steal_pointer(&refs) : NULL;
}
