/* The header Idempotency-Key (docs/api.md). A request that repeats an earlier one of the same user
 * waits for that to end, and is given what it made. With no such header, these only call @make. */
#pragma once
#include "workspaced/api/request.h"

/* @make gives the new workspace the request's new_id. If an attempt has failed and yet left the
 * workspace, its repetition calls @finish, with the request's name set to that workspace's. */
json_object *ws_make_workspace_once(WsRequest *request, WsHandler make, WsHandler finish,
                                    GError **error);

/* For something in the workspace of the path, whose "id" is in the result of @make. A repetition
 * calls @recall, with the request's item set to that id. */
json_object *ws_make_item_once(WsRequest *request, WsHandler make, WsHandler recall,
                               GError **error);
