/* Sessions that are for a Compose service. */
#pragma once
#include "devcontainer/plan.h"
#include "workspaced/runtime/guest.h"

/* A session that runs @argv as root, with the guest system's engine as its Docker whatever the
 * workspace has configured. It borrows all its parts. */
WsSessionSpec ws_docker_session(char **argv);

/* *@out_service is NULL if @spec is for the workspace itself, and then so is its service. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_service_session_check(WsSessionSpec *spec, const WsPlan *plan,
                                  const WsService **out_service, GError **error);

/* In the place of ws_session_spec_complete(): makes it a session that reaches @service, unless that
 * is NULL. Its command line is then no longer the one to show. */
void ws_service_session_route(WsSessionSpec *spec, const WsService *service);

/* Docker passes no signal on. So if such a session was cut short, this sends the same to all that
 * it started in the service. @ending is NULL if the client went away. Does not block. */
void ws_service_session_end(WsGuest *guest, const WsSessionSpec *spec, const WsExit *ending);

/* What the processes of a routed @spec are known by in its service; NULL if it is for none. */
const char *ws_service_session_mark(const WsSessionSpec *spec);

/* Sends @signal to each of them, as far as that can be done, and waits until it has. */
void ws_service_signal(WsGuest *guest, char *mark, int signal);
