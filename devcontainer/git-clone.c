#include "devcontainer/git-clone.h"

#include <string.h>

#include "common/error.h"
#include "devcontainer/git-access.h"
#include "devcontainer/git-config.h"
#include "devcontainer/git-folder.h"

#define REMOTE_BRANCHES "refs/remotes/origin/"
#define REPORT_INTERVAL_US (100 * G_TIME_SPAN_MILLISECOND)

typedef struct {
    const WsGitUrl *url;
    const WsProgress *progress;
    GCancellable *cancellable;
    const char *step;
    gint64 next_report_us;
    WsGitAccess access;
} Clone;

static int
on_credentials(git_credential **out, const char *address, const char *url_user, unsigned allowed,
               void *data)
{
    return ws_git_access_offer(&((Clone *)data)->access, out, address, allowed);
}

static int
on_transport(git_transport **out, git_remote *remote, void *data)
{
    return ws_git_access_choose_transport(&((Clone *)data)->access, out, remote);
}

static int
check_cancelled(const Clone *clone)
{
    return g_cancellable_is_cancelled(clone->cancellable) ? GIT_EUSER : 0;
}

static int
on_server_message(const char *text, int size, void *data)
{
    return check_cancelled(data);
}

/* Git does not say how many bytes are to come, so the total is estimated from the objects. */
static int
on_transfer(const git_indexer_progress *counts, void *data)
{
    Clone *clone = data;
    gint64 now_us = g_get_monotonic_time();
    if (counts->received_objects > 0 && now_us >= clone->next_report_us) {
        guint64 done = counts->received_bytes;
        clone->next_report_us = now_us + REPORT_INTERVAL_US;
        ws_progress_bytes(clone->progress, clone->step, done,
                          done * counts->total_objects / counts->received_objects);
    }
    return check_cancelled(clone);
}

static int
on_checkout(git_checkout_notify_t why, const char *path, const git_diff_file *baseline,
            const git_diff_file *target, const git_diff_file *workdir, void *data)
{
    return check_cancelled(data);
}

/* Turns a result of libgit2's into an error. */
static gboolean
check(const Clone *clone, int result, GError **error)
{
    if (check_cancelled(clone) != 0)
        return ws_fail(error, WS_ERROR_CANCELLED, "it was cancelled");
    if (result >= 0)
        return TRUE;
    const char *denial = ws_git_access_denial(&clone->access);
    if (denial != NULL)
        return ws_fail(error, WS_ERROR_DENIED, "%s", denial);

    const git_error *last = git_error_last();
    /* An insteadOf of the caller's may have put a token in the address. */
    g_autofree char *message =
        ws_git_scrub_urls(last != NULL ? last->message : "libgit2 gave no reason");
    return ws_fail(error, result == GIT_ENOTFOUND ? WS_ERROR_NOT_FOUND : WS_ERROR_FAILED, "%s",
                   message);
}

static void
begin_attempt(Clone *clone, git_fetch_options *fetch)
{
    fetch->proxy_opts.type = GIT_PROXY_AUTO;
    fetch->callbacks.transport = on_transport;
    fetch->callbacks.credentials = on_credentials;
    fetch->callbacks.sideband_progress = on_server_message;
    fetch->callbacks.transfer_progress = on_transfer;
    fetch->callbacks.payload = clone;
    fetch->follow_redirects = ws_git_access_begin(&clone->access);
}

static int
download(Clone *clone, const char *folder, git_repository **out_repository)
{
    git_clone_options options;
    git_clone_options_init(&options, GIT_CLONE_OPTIONS_VERSION);
    options.checkout_opts.checkout_strategy = GIT_CHECKOUT_NONE;
    /* A copy of a local repository's files could refer to others on this host. */
    options.local = GIT_CLONE_NO_LOCAL;
    for (;;) {
        begin_attempt(clone, &options.fetch_opts);
        int result = git_clone(out_repository, clone->url->address, folder, &options);
        if (result == 0 || !ws_git_access_can_retry(&clone->access))
            return result;
    }
}

/* What no branch or tag leads to, such as refs/pull/1/head, has to be asked for by name. A server
 * may refuse, and then it is just not found. */
static void
download_more(Clone *clone, git_repository *repository, char *refspec)
{
    g_autoptr(git_remote) remote = NULL;
    if (git_remote_lookup(&remote, repository, "origin") < 0)
        return;
    git_fetch_options options;
    git_fetch_options_init(&options, GIT_FETCH_OPTIONS_VERSION);
    do
        begin_attempt(clone, &options);
    while (git_remote_fetch(remote, &(git_strarray){&refspec, 1}, &options, NULL) < 0 &&
           ws_git_access_can_retry(&clone->access));
}

/* The commit that @prefix and @name lead to, or NULL. */
static git_object *
find_commit(git_repository *repository, const char *prefix, const char *name)
{
    g_autofree char *full_name = g_strconcat(prefix, name, NULL);
    g_autoptr(git_reference) reference = NULL;
    git_object *commit = NULL;
    if (git_reference_lookup(&reference, repository, full_name) == 0)
        git_reference_peel(&commit, reference, GIT_OBJECT_COMMIT);
    return commit;
}

static git_object *
find_commit_by_id(git_repository *repository, const char *hex)
{
    git_oid id;
    git_object *commit = NULL;
    if (git_oid_fromstrp(&id, hex) == 0)
        git_object_lookup_prefix(&commit, repository, &id, strlen(hex), GIT_OBJECT_COMMIT);
    return commit;
}

static int
switch_to_branch(git_repository *repository, const char *name, const git_object *commit)
{
    g_autoptr(git_reference) branch = NULL;
    g_autofree char *upstream = g_strconcat("origin/", name, NULL);
    int result = git_branch_lookup(&branch, repository, name, GIT_BRANCH_LOCAL);
    if (result == GIT_ENOTFOUND)
        result = git_branch_create(&branch, repository, name, (const git_commit *)commit, FALSE);
    if (result == 0)
        result = git_branch_set_upstream(branch, upstream);
    return result < 0 ? result : git_repository_set_head(repository, git_reference_name(branch));
}

static const char *
without_prefix(const char *text, const char *prefix)
{
    return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : text;
}

static gboolean
is_full_id(const char *ref)
{
    return strlen(ref) == GIT_OID_HEXSZ && git_oid_fromstr(&(git_oid){0}, ref) == 0;
}

static git_object *
find_loose_commit(Clone *clone, git_repository *repository, const char *ref)
{
    git_object *commit = find_commit_by_id(repository, ref);
    int is_full_name = 0;
    if (g_str_has_prefix(ref, "refs/"))
        git_reference_name_is_valid(&is_full_name, ref);
    if (commit != NULL || (!is_full_name && !is_full_id(ref)))
        return commit;
    g_autofree char *refspec = is_full_name ? g_strconcat(ref, ":", ref, NULL) : g_strdup(ref);
    download_more(clone, repository, refspec);
    return is_full_name ? find_commit(repository, "", ref) : find_commit_by_id(repository, ref);
}

/* As with `git clone --branch`, a branch goes before a tag of the same name. A full id
 * goes before both, so that no server can put something else in the place of a pinned commit. */
static gboolean
move_head(Clone *clone, git_repository *repository, const char *ref, GError **error)
{
    const char *branch = without_prefix(ref, "refs/heads/");
    g_autoptr(git_object) commit =
        is_full_id(ref) ? NULL : find_commit(repository, REMOTE_BRANCHES, branch);
    if (commit != NULL)
        return check(clone, switch_to_branch(repository, branch, commit), error);

    if (!is_full_id(ref))
        commit = find_commit(repository, "refs/tags/", without_prefix(ref, "refs/tags/"));
    if (commit == NULL)
        commit = find_loose_commit(clone, repository, ref);
    if (commit == NULL)
        return ws_fail(error, WS_ERROR_NOT_FOUND, "it has no branch, tag or commit \"%s\"", ref);
    return check(clone, git_repository_set_head_detached(repository, git_object_id(commit)), error);
}

static int
stop_at_first(const char *name, void *data)
{
    return 1;
}

/* A checkout has libgit2 read .gitmodules, and unlike git it opens the files that that includes. */
static gboolean
check_includes(git_repository *repository, GError **error)
{
    g_autoptr(git_object) file = NULL;
    if (git_revparse_single(&file, repository, "HEAD:.gitmodules") < 0 ||
        git_object_type(file) != GIT_OBJECT_BLOB)
        return TRUE;
    const git_blob *blob = (const git_blob *)file;
    g_autoptr(GRegex) include =
        g_regex_new("\\[\\s*+include", G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    return !g_regex_match_full(include, git_blob_rawcontent(blob), (gssize)git_blob_rawsize(blob),
                               0, 0, NULL, NULL) ||
           ws_fail(error, WS_ERROR_DENIED,
                   "its .gitmodules includes another file; clone it with git and give the folder");
}

static gboolean
check_out(Clone *clone, git_repository *repository, GError **error)
{
    if (git_repository_head_unborn(repository) == 1) {
        if (git_reference_foreach_name(repository, stop_at_first, NULL) != 0)
            return ws_fail(error, WS_ERROR_NOT_FOUND,
                           "its default branch does not exist; choose another with --ref");
        ws_progress_warn(clone->progress, "the repository is empty");
        return TRUE;
    }

    git_checkout_options options;
    git_checkout_options_init(&options, GIT_CHECKOUT_OPTIONS_VERSION);
    options.checkout_strategy = GIT_CHECKOUT_FORCE;
    options.notify_flags = GIT_CHECKOUT_NOTIFY_ALL;
    options.notify_cb = on_checkout;
    options.notify_payload = clone;
    return check_includes(repository, error) &&
           check(clone, git_checkout_head(repository, &options), error);
}

gboolean
ws_git_clone(const WsGitCloneOrder *order, const WsProgress *progress, GCancellable *cancellable,
             GError **error)
{
    const WsGitUrl *url = order->url;
    g_autofree char *step = g_strdup_printf("Cloning %s", url->address);
    Clone clone = {url, progress, cancellable, step, .access = {.url = url, .named = order->named}};
    gboolean wants_default = order->ref == NULL || g_str_equal(order->ref, "HEAD");
    ws_progress_step(progress, "%s", step);

    g_auto(WsLibgit2) library = git_libgit2_init();
    g_autoptr(git_repository) repository = NULL;
    gboolean is_done = check(&clone, library, error) &&
                       (url->host != NULL || ws_git_folder_check_own(url->path, error)) &&
                       check(&clone, download(&clone, order->folder, &repository), error) &&
                       (wants_default || move_head(&clone, repository, order->ref, error)) &&
                       check_out(&clone, repository, error);
    ws_git_access_clear(&clone.access);
    if (!is_done)
        g_prefix_error(error, "cannot clone %s: ", url->address);
    return is_done;
}
