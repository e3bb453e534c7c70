/* The address of a git repository, parted from the credentials that were written in it. */
#pragma once
#include <glib.h>

typedef struct WsGitUrl {
    char *address;  /* holds no secret; for SSH it keeps the user */
    char *path;     /* the part of @address that names the repository, unescaped */
    char *user;     /* NULL if there was none. Over HTTP it may be a token */
    char *password; /* NULL if there was none */
    char *scheme;   /* this and @host are in lower case, and NULL for a repository on this host */
    char *host;
    guint port; /* the scheme's own, unless @has_port */
    gboolean has_port;
} WsGitUrl;

void ws_git_url_free(WsGitUrl *url);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsGitUrl, ws_git_url_free)

/* Whether @text has the look of SCHEME://... or USER@HOST:PATH. */
gboolean ws_git_url_is_url(const char *text);

/* @text must have that look. An error quotes none of it, as it is then unclear what is secret. */
WsGitUrl *ws_git_url_parse(const char *text, GError **error);

/* The address that the repository at @parent gives a submodule as @text, which may be relative.
 * Only a repository on this host can name another on it. */
WsGitUrl *ws_git_url_resolve(const WsGitUrl *parent, const char *text, GError **error);

/* Cuts "#REF" off @text, and gives REF; NULL if there is none. */
char *ws_git_url_cut_ref(char *text);

/* For a repository on this host. */
WsGitUrl *ws_git_url_for_path(const char *path);
