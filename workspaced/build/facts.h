/* An image, as a plan sees it. */
#pragma once
#include "devcontainer/plan.h"
#include "snapshots/image.h"

/* Borrows from @image. */
static inline WsImageFacts
ws_image_facts(const WsImage *image)
{
    return (WsImageFacts){
        .user = image->user,
        .env = (const char *const *)image->env,
        .metadata = image->metadata,
        .entrypoint = (const char *const *)image->entrypoint,
        .command = (const char *const *)image->command,
        .folder = image->folder,
    };
}
