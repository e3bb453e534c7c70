#include "devcontainer/git-clone.h"

#include <string.h>

#include "common/error.h"
#include "common/libgit2.h"

#define REMOTE_BRANCHES "refs/remotes/origin/"
#define REPORT_INTERVAL_US (100 * G_TIME_SPAN_MILLISECOND)

typedef struct {
    const WsGitUrl *url;
    const WsProgress *progress;
    GCancellable *cancellable;
    const char *step;
    gint64 next_report_us;
    guint keys_offered;
    gboolean password_offered;
    const char *denial; /* why there is nothing more to offer */
} Clone;

/* The agent's keys, then each of OpenSSH's default files. */
static gboolean
offer_key(Clone *clone, git_credential **out, const char *user)
{
    static const char *const files[] = {NULL, "id_ed25519", "id_ecdsa", "id_rsa"};
    while (clone->keys_offered < G_N_ELEMENTS(files)) {
        const char *file = files[clone->keys_offered++];
        g_autofree char *path = g_build_filename(g_get_home_dir(), ".ssh", file, NULL);
        if (file == NULL && g_getenv("SSH_AUTH_SOCK") != NULL)
            return git_credential_ssh_key_from_agent(out, user) == 0;
        if (file != NULL && g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return git_credential_ssh_key_new(out, user, NULL, path, NULL) == 0;
    }
    return FALSE;
}

static gboolean
offer_password(Clone *clone, git_credential **out)
{
    const WsGitUrl *url = clone->url;
    if (url->user == NULL || clone->password_offered)
        return FALSE;
    clone->password_offered = TRUE;
    const char *password = url->password != NULL ? url->password : "";
    return git_credential_userpass_plaintext_new(out, url->user, password) == 0;
}

/* libgit2 asks again after each refusal, so nothing is offered twice. */
static int
on_credentials(git_credential **out, const char *address, const char *url_user, unsigned allowed,
               void *data)
{
    Clone *clone = data;
    const char *user = url_user != NULL ? url_user : g_get_user_name();
    gboolean takes_key = (allowed & GIT_CREDENTIAL_SSH_KEY) != 0;
    if ((allowed & GIT_CREDENTIAL_USERNAME) != 0)
        return git_credential_username_new(out, user);
    if (takes_key && offer_key(clone, out, user))
        return 0;
    if ((allowed & GIT_CREDENTIAL_USERPASS_PLAINTEXT) != 0 && offer_password(clone, out))
        return 0;

    if (takes_key)
        clone->denial = "the server took no key from ssh-agent or ~/.ssh; add yours with ssh-add";
    else if (clone->password_offered)
        clone->denial = "the server refused the credentials in the URL";
    else
        clone->denial = "the repository is private or does not exist; put USER:TOKEN@ before the "
                        "host, or clone it with git and give the folder";
    return GIT_EUSER;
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
    if (clone->denial != NULL)
        return ws_fail(error, WS_ERROR_DENIED, "%s", clone->denial);

    const git_error *last = git_error_last();
    const char *message = last != NULL ? last->message : "libgit2 gave no reason";
    if (last != NULL && last->klass == GIT_ERROR_SSH && result == GIT_ECERTIFICATE)
        return ws_fail(error, WS_ERROR_DENIED, "%s; check the host's key with ssh first", message);
    return ws_fail(error, result == GIT_ENOTFOUND ? WS_ERROR_NOT_FOUND : WS_ERROR_FAILED, "%s",
                   message);
}

/* libgit2 gives up, without asking for another key, if the agent is gone or a key file needs a
 * passphrase. Only its message tells that from other failures. */
static gboolean
key_was_unusable(void)
{
    const git_error *last = git_error_last();
    return last != NULL && last->klass == GIT_ERROR_SSH &&
           strstr(last->message, "authenticat") != NULL;
}

static int
download(Clone *clone, const char *folder, git_repository **out_repository)
{
    git_clone_options options;
    git_clone_options_init(&options, GIT_CLONE_OPTIONS_VERSION);
    options.checkout_opts.checkout_strategy = GIT_CHECKOUT_NONE;
    /* A copy of a local repository's files could refer to others on this host. */
    options.local = GIT_CLONE_NO_LOCAL;

    git_fetch_options *fetch = &options.fetch_opts;
    fetch->proxy_opts.type = GIT_PROXY_AUTO;
    fetch->callbacks.credentials = on_credentials;
    fetch->callbacks.sideband_progress = on_server_message;
    fetch->callbacks.transfer_progress = on_transfer;
    fetch->callbacks.payload = clone;
    /* Credentials are for the host that they were written with. */
    if (clone->url->user != NULL)
        fetch->follow_redirects = GIT_REMOTE_REDIRECT_NONE;

    for (;;) {
        guint keys_before = clone->keys_offered;
        int result = git_clone(out_repository, clone->url->address, folder, &options);
        if (result == 0 || clone->keys_offered == keys_before || !key_was_unusable())
            return result;
    }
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

/* As with `git clone --branch`, a branch goes before a tag of the same name. */
static gboolean
move_head(const Clone *clone, git_repository *repository, const char *ref, GError **error)
{
    const char *branch = without_prefix(ref, "refs/heads/");
    g_autoptr(git_object) commit = find_commit(repository, REMOTE_BRANCHES, branch);
    if (commit != NULL)
        return check(clone, switch_to_branch(repository, branch, commit), error);

    commit = find_commit(repository, "refs/tags/", without_prefix(ref, "refs/tags/"));
    if (commit == NULL)
        commit = find_commit_by_id(repository, ref);
    if (commit == NULL)
        return ws_fail(error, WS_ERROR_NOT_FOUND, "it has no branch, tag or commit \"%s\"", ref);
    return check(clone, git_repository_set_head_detached(repository, git_object_id(commit)), error);
}

static int
stop_at_first(const char *name, void *data)
{
    return 1;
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
    return check(clone, git_checkout_head(repository, &options), error);
}

gboolean
ws_git_clone(const WsGitUrl *url, const char *ref, const char *folder, const WsProgress *progress,
             GCancellable *cancellable, GError **error)
{
    g_autofree char *step = g_strdup_printf("Cloning %s", url->address);
    Clone clone = {.url = url, .progress = progress, .cancellable = cancellable, .step = step};
    gboolean wants_default = ref == NULL || g_str_equal(ref, "HEAD");
    ws_progress_step(progress, "%s", step);

    g_auto(WsLibgit2) library = git_libgit2_init();
    g_autoptr(git_repository) repository = NULL;
    if (check(&clone, library, error) &&
        check(&clone, download(&clone, folder, &repository), error) &&
        (wants_default || move_head(&clone, repository, ref, error)) &&
        check_out(&clone, repository, error))
        return TRUE;
    g_prefix_error(error, "cannot clone %s: ", url->address);
    return FALSE;
}
