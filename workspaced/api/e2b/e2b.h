/* E2B's protocol (docs/e2b.md), as an adapter over the core. Its control routes take a token as
 * their key; those for what is in a sandbox take that sandbox's access token. */
#pragma once
#include "workspaced/api/tcp-visit.h"
#include "workspaced/egress/http.h"
#include "workspaced/egress/link.h"

/* Whether @head is that of a request from an SDK. */
gboolean ws_e2b_is_meant(const WsHead *head);

/* Serves that request, and blocks until it is over. @early is as for ws_dialogue_new(). */
void ws_e2b_serve(const WsTcpVisit *visit, WsLink *link, const GByteArray *early);
