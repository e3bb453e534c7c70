/* Where builds keep what they may use again. Each user has folders of their own. */
#pragma once
#include <glib.h>

typedef enum {
    WS_CACHE_BUILDERS,
    WS_CACHE_FEATURES,
    WS_CACHE_COMPOSE,
} WsCache;

/* The absolute path of @name in a @cache of @user; of its folder if @name is NULL. @user is NULL
 * for the daemon's account. */
char *ws_cache_path(const char *user, WsCache cache, const char *name);

/* Remove those of everybody, or of one user, and give the space that they took. No image may be in
 * the making for them. */
guint64 ws_caches_drop(void);
guint64 ws_caches_drop_of(const char *user);
