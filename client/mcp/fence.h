/* The one folder of the host from which a model may have workspaces made. */
#pragma once
#include "devcontainer/source.h"

typedef struct WsFence WsFence;

/* Fails if @folder holds @home, since that would open the user's keys to the model. No source may
 * hold, or lie in, one of the @private_folders. Those and @home need not exist. */
WsFence *ws_fence_new(const char *folder, const char *home, const char *const *private_folders,
                      GError **error);
void ws_fence_free(WsFence *fence);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsFence, ws_fence_free)

const char *ws_fence_folder(const WsFence *fence);

/* The source at the model's @path, which is relative to the folder, or absolute and within it. It
 * is always a folder to be copied, never a URL or a repository to be cloned, and must not outlive
 * @fence. An error does not tell what exists outside. */
WsSource *ws_fence_open_source(const WsFence *fence, const char *path, GError **error);

/* The real path of the model's @path within the real @folder, by the same rules. */
char *ws_fence_resolve(const char *folder, const char *path, GError **error);
