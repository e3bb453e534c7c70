#include "devcontainer/source.h"

#include <string.h>

#include "common/error.h"
#include "common/files.h"
#include "devcontainer/beneath.h"
#include "devcontainer/git-clone.h"
#include "devcontainer/git-submodules.h"
#include "devcontainer/names.h"

void
ws_source_free(WsSource *source)
{
    if (source == NULL)
        return;
    ws_scratch_free(source->scratch);
    ws_git_url_free(source->url);
    g_free(source->origin);
    g_free(source->name);
    g_free(source->folder);
    g_free(source);
}

static char *
folder_name_of(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    return g_strdup(ws_is_folder_name(name) ? name : WS_DEFAULT_FOLDER_NAME);
}

/* app, app.git and app/.git all give "app". */
static char *
repository_name_of(const char *path)
{
    g_autoptr(GString) stem = g_string_new(path);
    while (g_str_has_suffix(stem->str, "/"))
        g_string_truncate(stem, stem->len - 1);
    if (g_str_has_suffix(stem->str, ".git"))
        g_string_truncate(stem, stem->len - strlen(".git"));
    return folder_name_of(stem->str);
}

/* Takes @url. */
static WsSource *
source_for_url(WsGitUrl *url)
{
    WsSource *source = g_new0(WsSource, 1);
    source->origin = g_strdup(url->address);
    source->name = repository_name_of(url->path);
    source->is_url = TRUE;
    source->url = url;
    return source;
}

static gboolean
is_bare_repository(const char *folder)
{
    return !ws_beneath_exists(folder, ".git") && ws_beneath_exists(folder, "HEAD") &&
           ws_beneath_exists(folder, "objects/.") && ws_beneath_exists(folder, "refs/.");
}

static WsSource *
source_for_path(const char *path, GError **error)
{
    g_autofree char *folder = ws_real_path(path, error);
    if (folder == NULL)
        return NULL;
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "%s is not a folder; a config file is given with --config", path);
    if (is_bare_repository(folder))
        return source_for_url(ws_git_url_for_path(folder));

    WsSource *source = g_new0(WsSource, 1);
    source->name = folder_name_of(folder);
    source->origin = g_steal_pointer(&folder);
    return source;
}

WsSource *
ws_source_new(const char *spec, GError **error)
{
    if (*spec == '\0')
        return ws_fail_null(error, WS_ERROR_INVALID, "the source is empty; give a folder or a URL");
    if (g_file_test(spec, G_FILE_TEST_EXISTS))
        return source_for_path(spec, error);
    if (ws_git_url_is_url(spec)) {
        WsGitUrl *url = ws_git_url_parse(spec, error);
        return url == NULL ? NULL : source_for_url(url);
    }

    /* This may be a mistyped URL, in which what comes before the @ is secret. */
    const char *at_sign = strrchr(spec, '@');
    if (at_sign != NULL && *spec != '/' && *spec != '.')
        return ws_fail_null(error, WS_ERROR_NOT_FOUND, "...%s is neither a folder nor a git URL",
                            at_sign);
    return source_for_path(spec, error);
}

static gboolean
clone_source(WsSource *source, const char *ref, const WsProgress *progress,
             GCancellable *cancellable, GError **error)
{
    g_autoptr(WsScratch) scratch = ws_scratch_new(g_get_tmp_dir(), error);
    g_autofree char *parent = scratch == NULL ? NULL : ws_real_path(scratch, error);
    if (parent == NULL)
        return FALSE;
    /* The clone is one level down, so that it gets the usual mode and stays private. */
    g_autofree char *folder = g_build_filename(parent, "clone", NULL);
    WsGitCloneOrder order = {source->url, source->url, ref, folder};
    if (!ws_git_clone(&order, progress, cancellable, error) ||
        !ws_git_fill_submodules(source->url, folder, progress, cancellable, error))
        return FALSE;
    source->scratch = g_steal_pointer(&scratch);
    source->folder = g_steal_pointer(&folder);
    return TRUE;
}

gboolean
ws_source_fetch(WsSource *source, const char *ref, const WsProgress *progress,
                GCancellable *cancellable, GError **error)
{
    if (source->folder != NULL)
        return ws_fail(error, WS_ERROR_CONFLICT, "%s was already fetched", source->origin);
    if (!source->is_url && ref != NULL)
        return ws_fail(error, WS_ERROR_INVALID,
                       "a folder is copied as it is, so it takes no --ref; to clone it, give "
                       "file://%s",
                       source->origin);

    if (source->is_url)
        return clone_source(source, ref, progress, cancellable, error);
    source->folder = g_strdup(source->origin);
    return TRUE;
}
