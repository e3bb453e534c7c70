/* libgit2's own submodule functions would take a path on this host for a URL, and a name for a
 * path. Here each submodule is a plain clone, with its .git folder in it. */
#include "devcontainer/git-submodules.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/error.h"
#include "common/files.h"
#include "common/libgit2.h"
#include "devcontainer/beneath.h"
#include "devcontainer/git-clone.h"
#include "devcontainer/git-config.h"
#include "devcontainer/git-folder.h"
#include "devcontainer/names.h"

typedef struct {
    const WsGitUrl *named;
    const char *top;
    const WsProgress *progress;
    GCancellable *cancellable;
    guint count;
} Filling;

typedef struct {
    const WsGitUrl *url;
    const char *folder;
    guint depth;
    git_repository *repository;
    GPtrArray *settings; /* of its .gitmodules */
} Parent;

static void fill_all(Filling *filling, const WsGitUrl *url, const char *folder, guint depth);

/* The name of the submodule at @path, or NULL. */
static const char *
find_name(const Parent *parent, const char *path)
{
    for (guint i = 0; i < parent->settings->len; i++) {
        const WsGitSetting *setting = parent->settings->pdata[i];
        if (g_str_equal(setting->section, "submodule") && g_str_equal(setting->key, "path") &&
            g_str_equal(setting->value, path))
            return setting->subsection;
    }
    return NULL;
}

/* As `git submodule init` does. */
static gboolean
activate(const Parent *parent, const char *name, const WsGitUrl *url, GError **error)
{
    g_autofree char *url_key = g_strdup_printf("submodule.%s.url", name);
    g_autofree char *active_key = g_strdup_printf("submodule.%s.active", name);
    g_autoptr(git_config) config = NULL;
    return (git_repository_config(&config, parent->repository) == 0 &&
            git_config_set_string(config, url_key, url->address) == 0 &&
            git_config_set_bool(config, active_key, TRUE) == 0) ||
           ws_fail(error, WS_ERROR_FAILED, "it cannot be named in git's config");
}

static gboolean
fill(Filling *filling, const Parent *parent, const git_index_entry *entry, const char *folder,
     GError **error)
{
    const char *name = find_name(parent, entry->path);
    const char *text =
        name == NULL ? NULL : ws_git_config_get(parent->settings, "submodule", name, "url");
    if (text == NULL || *name == '\0' || ws_has_control_character(name))
        return ws_fail(error, WS_ERROR_INVALID, ".gitmodules gives no URL for it");
    if (g_strcmp0(ws_git_config_get(parent->settings, "submodule", name, "update"), "none") == 0)
        return TRUE;
    if (parent->depth >= WS_MAX_SUBMODULE_DEPTH)
        return ws_fail(error, WS_ERROR_UNSUPPORTED, "submodules are nested more than %d deep",
                       WS_MAX_SUBMODULE_DEPTH);
    g_autoptr(WsGitUrl) url = ws_git_url_resolve(parent->url, text, error);
    if (url == NULL)
        return FALSE;
    g_autofree char *real = ws_real_path(folder, NULL);
    if (g_strcmp0(real, folder) != 0 || rmdir(folder) < 0)
        return ws_fail(error, WS_ERROR_INVALID, "its place is not an empty folder");

    g_autofree char *commit = g_strdup(git_oid_tostr_s(&entry->id));
    WsGitCloneOrder order = {url, filling->named, commit, folder};
    if (ws_git_clone(&order, filling->progress, filling->cancellable, error) &&
        activate(parent, name, url, error)) {
        fill_all(filling, url, folder, parent->depth + 1);
        return TRUE;
    }
    /* Whoever cannot name one of its commits gets nothing of a repository. */
    ws_remove_tree(folder, NULL);
    mkdir(folder, 0777);
    return FALSE;
}

static void
fill_or_warn(Filling *filling, const Parent *parent, const git_index_entry *entry)
{
    g_autofree char *folder = g_build_filename(parent->folder, entry->path, NULL);
    g_autoptr(GError) failure = NULL;
    if (fill(filling, parent, entry, folder, &failure) ||
        g_cancellable_is_cancelled(filling->cancellable))
        return;
    g_autofree char *warning = g_strdup_printf(
        "the submodule %s stays empty: %s", ws_path_below(folder, filling->top), failure->message);
    ws_progress_warn(filling->progress, warning);
}

/* If the index cannot be read, that is reported when the clone is copied. */
static void
fill_all(Filling *filling, const WsGitUrl *url, const char *folder, guint depth)
{
    g_autofree char *text = ws_git_folder_read(folder, ".gitmodules", WS_GIT_CONFIG_MAX_BYTES);
    g_autoptr(git_repository) repository = NULL;
    g_autoptr(git_index) index = NULL;
    if (text == NULL || git_repository_open(&repository, folder) < 0 ||
        git_repository_index(&index, repository) < 0)
        return;
    g_autoptr(GPtrArray) settings = ws_git_config_parse(text);
    Parent parent = {url, folder, depth, repository, settings};
    for (gsize i = 0; i < git_index_entrycount(index); i++) {
        const git_index_entry *entry = git_index_get_byindex(index, i);
        if (entry->mode == GIT_FILEMODE_COMMIT &&
            !g_cancellable_is_cancelled(filling->cancellable) &&
            ++filling->count <= WS_MAX_SUBMODULES)
            fill_or_warn(filling, &parent, entry);
    }
}

gboolean
ws_git_fill_submodules(const WsGitUrl *url, const char *folder, const WsProgress *progress,
                       GCancellable *cancellable, GError **error)
{
    g_auto(WsLibgit2) library = git_libgit2_init();
    Filling filling = {url, folder, progress, cancellable, 0};
    if (library > 0)
        fill_all(&filling, url, folder, 0);
    if (filling.count > WS_MAX_SUBMODULES)
        ws_progress_warn(progress,
                         "only the first " G_STRINGIFY(WS_MAX_SUBMODULES) " submodules are cloned");
    return !g_cancellable_is_cancelled(cancellable) ||
           ws_fail(error, WS_ERROR_CANCELLED, "cannot clone %s: it was cancelled", url->address);
}
