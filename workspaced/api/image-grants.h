/* The members of a request for `up` or `rebuild` that help to get its images. */
#pragma once
#include "workspaced/api/request.h"
#include "workspaced/build/grants.h"

typedef struct {
    WsImageGrants grants; /* once taken */

    /* private */
    char *upload;
    json_object *logins;
} WsImageOffer;

void ws_image_offer_clear(WsImageOffer *offer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsImageOffer, ws_image_offer_clear)

/* Mistakes are left in the request's body. */
WsImageOffer ws_image_offer_read(WsRequest *request);

/* Once the body has been checked and the request has its workspace's name. @image is its --image,
 * or NULL. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_image_offer_take(WsImageOffer *offer, const WsRequest *request, const char *image,
                             GError **error);
