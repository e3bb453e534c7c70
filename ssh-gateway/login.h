/* What the channels of one connection share. From the moment that the user is known, a login holds
 * a session that runs nothing: that wakes the workspace, keeps it from being idle, and ends with
 * the reason when the VM does or the user's right is taken away.
 *
 * libssh calls back from inside almost any of its functions. So its callbacks, and the API's, only
 * take notes; all data moves when the connection is tended. */
#pragma once
#include "client/session.h"

typedef struct {
    WsClient *client;
    char *workspace; /* as the user named it */
    char *ends;      /* the value of SSH_CONNECTION */
    GSource *tender; /* is made ready when there is something to do */
    guint shells;

    gboolean is_known; /* the user has proved who they are */
    WsSession *hold;
    gboolean has_opened; /* the workspace has been awake */
    char *end;           /* why the login is over, or NULL */
    GString *notices;    /* lines for the first shell that can show them */
} WsLogin;

void ws_login_clear(WsLogin *login);

/* For when the user is known. */
void ws_login_begin(WsLogin *login);

/* The first @reason counts. */
void ws_login_end(WsLogin *login, const char *reason);

void ws_login_notify(WsLogin *login, const char *text);
void ws_login_ask_for_tending(const WsLogin *login);
