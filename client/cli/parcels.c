#include "client/cli/parcels.h"

#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/copier.h"
#include "devcontainer/git-copy.h"
#include "devcontainer/git-url.h"

typedef struct {
    WsSource *source;
    char *ref; /* or NULL */
} Repo;

static void
repo_free(gpointer data)
{
    Repo *repo = data;
    ws_source_free(repo->source);
    g_free(repo->ref);
    g_free(repo);
}

static gboolean
add_repo(GPtrArray *repos, const char *spec, GError **error)
{
    Repo *repo = g_new0(Repo, 1);
    g_ptr_array_add(repos, repo);
    g_autofree char *address = g_strdup(spec);
    repo->ref = g_file_test(spec, G_FILE_TEST_EXISTS) ? NULL : ws_git_url_cut_ref(address);
    if ((repo->source = ws_source_new(address, error)) == NULL)
        return FALSE;
    return repo->ref == NULL || repo->source->is_url ||
           ws_fail(
               error, WS_ERROR_INVALID,
               "a folder is copied as it is, so it takes no #REF; to clone it, give file://%s#%s",
               repo->source->origin, repo->ref);
}

GPtrArray *
ws_repos_new(GStrv specs, WsOrder *order, GError **error)
{
    g_autoptr(GPtrArray) repos = g_ptr_array_new_with_free_func(repo_free);
    for (; specs != NULL && *specs != NULL; specs++) {
        if (!add_repo(repos, *specs, error)) {
            g_prefix_error(error, "--repo: ");
            return NULL;
        }
    }
    order->repos = g_new0(char *, repos->len + 1);
    order->repo_names = g_new0(char *, repos->len + 1);
    for (guint i = 0; i < repos->len; i++) {
        const Repo *repo = repos->pdata[i];
        order->repos[i] = g_strjoin("#", repo->source->origin, repo->ref, NULL);
        order->repo_names[i] = g_strdup(repo->source->name);
    }
    return g_steal_pointer(&repos);
}

gboolean
ws_repos_fetch(WsCli *cli, const GPtrArray *repos, GError **error)
{
    for (guint i = 0; i < repos->len; i++) {
        const Repo *repo = repos->pdata[i];
        if (!ws_source_fetch(repo->source, repo->ref, ws_meter_progress(cli->meter), NULL, error))
            return FALSE;
    }
    return TRUE;
}

gboolean
ws_copies_check(const WsOrder *order, GError **error)
{
    for (GStrv path = order->copy_in; path != NULL && *path != NULL; path++) {
        struct stat status;
        if (stat(*path, &status) < 0 || access(*path, R_OK) < 0)
            return ws_fail_errno(error, "--copy-in: cannot read %s", *path);
        if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
            return ws_fail(error, WS_ERROR_INVALID,
                           "--copy-in: %s is neither a file nor a folder, so it cannot be copied",
                           *path);
    }
    return TRUE;
}

/* Gives the upload's id. */
static json_object *
upload(WsCli *cli, const char *origin, const char *path, const char *fence, GError **error)
{
    const WsProgress *progress = ws_meter_progress(cli->meter);
    ws_progress_step(progress, "Reading %s", origin);
    g_autoptr(WsTarEdits) edits = ws_git_plan_copy(path, fence, progress);
    WsCopier *copier = ws_copier_pack(path, edits, error);
    if (copier == NULL)
        return NULL;
    GError *failure = NULL;
    g_autoptr(json_object) result =
        ws_client_upload(cli->client, "/v1/uploads", ws_copier_fd(copier), &failure);
    return ws_copier_finish(copier, failure, error)
               ? json_object_get(json_object_object_get(result, "id"))
               : NULL;
}

static gboolean
add_parcel(WsCli *cli, const char *origin, const char *path, json_object *ids, GError **error)
{
    json_object *id = upload(cli, origin, path, NULL, error);
    return id != NULL && json_object_array_add(ids, id) == 0;
}

gboolean
ws_upload_all(WsCli *cli, const WsSource *source, const WsOrder *order, const GPtrArray *repos,
              json_object *body, GError **error)
{
    json_object *id =
        source == NULL ? NULL : upload(cli, source->origin, source->folder, source->fence, error);
    if (source != NULL && id == NULL)
        return FALSE;
    json_object_object_add(body, "upload", id);

    json_object *ids = json_object_new_array();
    json_object_object_add(body, "parcels", ids);
    for (GStrv path = order->copy_in; path != NULL && *path != NULL; path++) {
        if (!add_parcel(cli, *path, *path, ids, error))
            return FALSE;
    }
    for (guint i = 0; i < repos->len; i++) {
        const WsSource *repo = ((const Repo *)repos->pdata[i])->source;
        if (!add_parcel(cli, repo->origin, repo->folder, ids, error))
            return FALSE;
    }
    return TRUE;
}
