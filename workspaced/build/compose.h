/* What a Compose project needs before its workspace boots. */
#pragma once
#include "workspaced/build/workshop.h"

/* Has Compose read the files of @plan, and completes the plan with what it makes of them. No
 * builder starts if it has read the same files before. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_compose_read(WsWorkshop *workshop, WsPlan *plan, GError **error);

typedef struct {
    char *tag; /* as in WsService */
    WsImage *image;
} WsServiceImage;

/* Then fetches or builds the images of the other services, and gives a WsServiceImage of each. */
GPtrArray *ws_compose_make_images(WsWorkshop *workshop, const WsPlan *plan, GError **error);
