/* What the SDKs are told, in their words. */
#pragma once
#include "workspaced/api/e2b/call.h"

/* @sandbox is NULL for any other workspace. The second adds the token that opens it. */
json_object *ws_e2b_describe_sandbox(const WsE2bCall *call, const WsRecord *record,
                                     const WsSandbox *sandbox);
json_object *ws_e2b_describe_open_sandbox(const WsE2bCall *call, const WsRecord *record,
                                          const WsSandbox *sandbox, GError **error);

json_object *ws_e2b_describe_snapshot(const WsE2bCall *call, const WsRecord *record,
                                      const WsSandbox *snapshot);

/* "running" or "paused". */
const char *ws_e2b_state_of(const WsRecord *record);

json_object *ws_e2b_describe_entry(const WsFileInfo *info);
