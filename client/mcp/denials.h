/* Telling a model of the connections that were denied while its command ran, as the program that
 * made them seldom says why it failed. It is only a hint, so nothing here fails. */
#pragma once
#include "client/mcp/call.h"

/* The workspace's latest denials. */
GPtrArray *ws_denials_read(WsMcpCall *call);

/* Appends a few lines for those since @job started. Times are in whole seconds, so the ones that
 * were read before it started are left out too; @earlier may be NULL, and is used up. */
void ws_denials_describe(WsMcpCall *call, json_object *job, GPtrArray *earlier);
