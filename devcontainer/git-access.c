#include "devcontainer/git-access.h"

#include <string.h>

#include "devcontainer/git-program.h"
#include "devcontainer/git-ssh.h"
#include "devcontainer/names.h"

#define OTHER_HOST "it needs credentials, and yours are only for the host that you named"

static void
wipe(char *text)
{
    if (text != NULL)
        explicit_bzero(text, strlen(text));
    g_free(text);
}

void
ws_git_access_clear(WsGitAccess *access)
{
    wipe(access->helper_user);
    wipe(access->helper_password);
    g_free(access->denial);
}

static gboolean
is_named_server(const WsGitAccess *access)
{
    const WsGitUrl *url = access->url;
    return g_strcmp0(url->scheme, access->named->scheme) == 0 &&
           g_strcmp0(url->host, access->named->host) == 0 && url->port == access->named->port;
}

/* A forge serves HTTPS and SSH side by side. Any other port may be somebody else's. */
static gboolean
is_named_host(const WsGitAccess *access)
{
    const WsGitUrl *url = access->url;
    gboolean is_usual = (g_strcmp0(url->scheme, "https") == 0 && url->port == 443) ||
                        (g_strcmp0(url->scheme, "ssh") == 0 && url->port == 22);
    return is_named_server(access) || (is_usual && g_strcmp0(url->host, access->named->host) == 0);
}

/* The URL whose user and password apply, or NULL. */
static const WsGitUrl *
find_password(const WsGitAccess *access)
{
    if (access->url->user != NULL)
        return access->url;
    return access->named->user != NULL && is_named_server(access) ? access->named : NULL;
}

git_remote_redirect_t
ws_git_access_begin(WsGitAccess *access)
{
    access->is_pinned = access->is_pinned || access->needs_pin || find_password(access) != NULL;
    access->needs_pin = FALSE;
    access->is_password_offered = FALSE;
    access->is_helper_offered = FALSE;
    g_clear_pointer(&access->denial, g_free);
    return access->is_pinned ? GIT_REMOTE_REDIRECT_NONE : GIT_REMOTE_REDIRECT_INITIAL;
}

/* The remote's address is that which the caller's insteadOf settings have made of ours. */
int
ws_git_access_choose_transport(WsGitAccess *access, git_transport **out, git_remote *remote)
{
    const char *address = git_remote_url(remote);
    g_autoptr(WsGitUrl) url = ws_git_url_is_url(address) ? ws_git_url_parse(address, NULL) : NULL;
    if (url == NULL || g_strcmp0(url->scheme, "ssh") != 0)
        return 0;
    if (is_named_host(access))
        return ws_git_ssh_transport_new(out, remote, g_steal_pointer(&url), &access->denial);
    access->denial = g_strdup(OTHER_HOST);
    return GIT_EUSER;
}

static gboolean
offer_password(WsGitAccess *access, git_credential **out)
{
    const WsGitUrl *url = find_password(access);
    if (url == NULL || access->is_password_offered)
        return FALSE;
    access->is_password_offered = TRUE;
    const char *password = url->password != NULL ? url->password : "";
    return git_credential_userpass_plaintext_new(out, url->user, password) == 0;
}

static char *
find_answer(GStrv lines, const char *start)
{
    while (*lines != NULL && !g_str_has_prefix(*lines, start))
        lines++;
    return *lines == NULL ? NULL : g_strdup(*lines + strlen(start));
}

/* Git runs in no repository: the config of the one in the current folder may be anybody's. With no
 * git or no helper, there is just no answer. */
static void
ask_helpers(WsGitAccess *access, const char *address)
{
    const WsGitUrl *url = find_password(access);
    gboolean has_user = url != NULL && !ws_has_control_character(url->user);
    char *question = g_strdup_printf("url=%s\n%s%s\n", address, has_user ? "username=" : "",
                                     has_user ? url->user : "");
    char *answer = ws_git_run(&(WsGitCall){"/", "/dev/null", question, FALSE}, NULL, "credential",
                              "fill", NULL);
    g_autofree GStrv lines = g_strsplit(answer != NULL ? answer : "", "\n", -1);
    access->helper_user = find_answer(lines, "username=");
    access->helper_password = find_answer(lines, "password=");
    for (GStrv line = lines; *line != NULL; line++)
        wipe(*line);
    wipe(answer);
    wipe(question);
}

static gboolean
offer_from_helper(WsGitAccess *access, git_credential **out, const char *address)
{
    const WsGitUrl *url = find_password(access);
    if (!g_str_has_prefix(address, "http") || (url != NULL && url->password != NULL))
        return FALSE;
    if (!access->is_helper_asked)
        ask_helpers(access, address);
    access->is_helper_asked = TRUE;
    if (access->helper_user == NULL || access->helper_password == NULL || access->is_helper_offered)
        return FALSE;
    /* libgit2 does not say whether a redirect has led to the host that is asking. */
    access->needs_pin = !access->is_pinned;
    access->is_helper_offered = access->is_pinned;
    return access->is_pinned && git_credential_userpass_plaintext_new(out, access->helper_user,
                                                                      access->helper_password) == 0;
}

static const char *
explain_denial(const WsGitAccess *access)
{
    if (!is_named_host(access))
        return OTHER_HOST;
    if (access->is_helper_offered)
        return "the server refused the credentials from git's credential helper; renew them";
    if (access->is_password_offered)
        return "the server refused the credentials in the URL";
    return "the repository is private or does not exist; set up a credential helper for git, or "
           "put USER:TOKEN@ before the host";
}

/* libgit2 asks again after each refusal, so nothing is offered twice. */
int
ws_git_access_offer(WsGitAccess *access, git_credential **out, const char *address,
                    unsigned allowed)
{
    if ((allowed & GIT_CREDENTIAL_USERPASS_PLAINTEXT) != 0 &&
        (offer_password(access, out) ||
         (is_named_host(access) && offer_from_helper(access, out, address))))
        return 0;
    g_free(access->denial);
    access->denial = g_strdup(explain_denial(access));
    return GIT_EUSER;
}

gboolean
ws_git_access_can_retry(const WsGitAccess *access)
{
    return access->needs_pin;
}

const char *
ws_git_access_denial(const WsGitAccess *access)
{
    return access->denial;
}
