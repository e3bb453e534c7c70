#include "workspaced/api/image-grants.h"

#include "common/fd.h"
#include "common/image-name.h"
#include "common/names.h"
#include "common/registry-login.h"

void
ws_image_offer_clear(WsImageOffer *offer)
{
    g_clear_pointer(&offer->grants.logins, g_ptr_array_unref);
    ws_fd_clear(&offer->grants.upload_fd);
    g_free(offer->upload);
}

WsImageOffer
ws_image_offer_read(WsRequest *request)
{
    return (WsImageOffer){
        .grants = {.upload_fd = -1},
        .upload = ws_json_read_string(&request->body, "image_upload"),
        .logins = ws_json_read_member(&request->body, "registry_logins", json_type_array),
    };
}

gboolean
ws_image_offer_take(WsImageOffer *offer, const WsRequest *request, const char *image,
                    GError **error)
{
    const WsCaller *caller = request->caller;
    WsImageGrants *grants = &offer->grants;
    grants->reads_host = caller->is_local;
    /* The config of another's workspace is that user's word, whoever asks for the rebuild. */
    grants->is_trusted = caller->is_admin && ws_name_belongs_to(request->name, caller->user);
    if ((grants->logins = ws_registry_logins_read(offer->logins, error)) == NULL)
        return FALSE;
    if (offer->upload == NULL)
        return TRUE;
    if (image == NULL || !ws_image_is_upload(image))
        return ws_fail(error, WS_ERROR_INVALID,
                       "with \"image_upload\", \"image\" must be upload:oci:NAME[:TAG] or "
                       "upload:docker-archive:NAME");
    grants->upload_fd = ws_uploads_take(request->api->uploads, caller->user, offer->upload, error);
    return grants->upload_fd >= 0;
}
