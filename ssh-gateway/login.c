#include "ssh-gateway/login.h"

#include <string.h>

#include "common/names.h"

#define MAX_NOTICES 4096

void
ws_login_clear(WsLogin *login)
{
    g_clear_pointer(&login->hold, ws_session_free);
    g_free(login->workspace);
    g_free(login->ends);
    g_free(login->end);
    g_string_free(login->notices, TRUE);
}

void
ws_login_ask_for_tending(const WsLogin *login)
{
    g_source_set_ready_time(login->tender, 0);
}

void
ws_login_end(WsLogin *login, const char *reason)
{
    if (login->end == NULL)
        login->end = g_strdup(reason);
    ws_login_ask_for_tending(login);
}

void
ws_login_notify(WsLogin *login, const char *text)
{
    if (login->notices->len < MAX_NOTICES && strstr(login->notices->str, text) == NULL)
        g_string_append_printf(login->notices, "%s%s", login->notices->len > 0 ? "\n" : "", text);
    ws_login_ask_for_tending(login);
}

static void
on_opened(gpointer data)
{
    WsLogin *login = data;
    login->has_opened = TRUE;
    ws_login_ask_for_tending(login);
}

static void
on_notice(const char *text, gpointer login)
{
    ws_login_notify(login, text);
}

static void
on_finished(const WsExit *ending, const GError *error, gpointer login)
{
    ws_login_end(login, error != NULL ? error->message : "the login has ended");
}

void
ws_login_begin(WsLogin *login)
{
    static const WsSessionHandlers handlers = {
        .credit = on_opened, .notice = on_notice, .finished = on_finished};
    login->is_known = TRUE;
    g_autoptr(GError) error = NULL;
    if (ws_reference_check(login->workspace, &error))
        login->hold = ws_session_open(login->client, login->workspace,
                                      &(WsSessionSpec){.kind = WS_SESSION_LOGIN}, &handlers, login);
    else
        ws_login_end(login, error->message);
}
