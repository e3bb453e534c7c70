/* The text of git's config files and of .gitmodules. libgit2's reader is not used for these, as it
 * opens whatever file they include. */
#pragma once
#include <glib.h>

#define WS_GIT_CONFIG_MAX_BYTES (1024 * 1024)

typedef struct {
    char *section;    /* in lower case, like @key */
    char *subsection; /* "" if there is none */
    char *key;
    char *value;
    gsize start; /* where it is in the text, with its comment and without its last newline */
    gsize end;
} WsGitSetting;

/* The WsGitSettings of @text, in order. A line that cannot be read is skipped. */
GPtrArray *ws_git_config_parse(const char *text);

/* The last value of that setting, or NULL. */
const char *ws_git_config_get(const GPtrArray *settings, const char *section,
                              const char *subsection, const char *key);

/* @text without the settings that pass @test. */
char *ws_git_config_drop(const char *text, gboolean (*test)(const WsGitSetting *setting));

/* @text without the settings that can hold credentials, and without those in URLs. */
char *ws_git_config_scrub(const char *text);

/* Any @text without the credentials in its URLs. The user of an SSH URL is none. */
char *ws_git_scrub_urls(const char *text);
