#include "workspaced/build/caches.h"

#include "common/files.h"
#include "common/places.h"

#define USERS_FOLDER "user-caches"

static const char *const folders[] = {
    [WS_CACHE_BUILDERS] = "builders",
    [WS_CACHE_FEATURES] = "features",
    [WS_CACHE_COMPOSE] = "compose",
};

char *
ws_cache_path(const char *user, WsCache cache, const char *name)
{
    g_autofree char *home = ws_home_path(NULL);
    return user != NULL ? g_build_filename(home, USERS_FOLDER, user, folders[cache], name, NULL)
                        : g_build_filename(home, folders[cache], name, NULL);
}

static guint64
drop(const char *name)
{
    g_autofree char *folder = ws_home_path(name);
    guint64 space = ws_space_of(folder);
    return ws_remove_tree(folder, NULL) ? space : 0;
}

guint64
ws_caches_drop(void)
{
    guint64 freed = drop(USERS_FOLDER);
    for (gsize i = 0; i < G_N_ELEMENTS(folders); i++)
        freed += drop(folders[i]);
    return freed;
}

guint64
ws_caches_drop_of(const char *user)
{
    g_autofree char *name = g_build_filename(USERS_FOLDER, user, NULL);
    return drop(name);
}
