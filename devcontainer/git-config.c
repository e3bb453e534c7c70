#include "devcontainer/git-config.h"

#include <string.h>

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-"
#define SECRET_KEY_ENDING "(extraheader|pass|password|secret|token)"

/* Each setting has a copy of its section's name. */
#define MAX_HEADER_BYTES 1024

static void
setting_free(gpointer data)
{
    WsGitSetting *setting = data;
    g_free(setting->section);
    g_free(setting->subsection);
    g_free(setting->key);
    g_free(setting->value);
    g_free(setting);
}

/* Each of these starts at @at, and gives the place after what it has read. */

/* [section], [section "subsection"] or [section.subsection], after the bracket. */
static const char *
read_header(const char *at, GString *section, GString *subsection)
{
    gsize length = strspn(at, NAME_CHARACTERS);
    g_string_append_len(g_string_truncate(section, 0), at, (gssize)MIN(length, MAX_HEADER_BYTES));
    g_string_ascii_down(section);
    g_string_truncate(subsection, 0);
    at += length;
    at += *at == '.' ? 1 : strspn(at, " \t");
    for (gboolean is_quoted = FALSE; *at != '\0' && *at != '\n'; at++) {
        if (*at == ']' && !is_quoted)
            return at + 1;
        if (*at == '"') {
            is_quoted = !is_quoted;
            continue;
        }
        at += *at == '\\' && at[1] != '\0' && at[1] != '\n';
        if (subsection->len < MAX_HEADER_BYTES)
            g_string_append_c(subsection, *at);
    }
    return at;
}

/* After a backslash, which at the end of a line continues it. */
static const char *
read_escape(const char *at, GString *value)
{
    if (*at == '\n' || g_str_has_prefix(at, "\r\n"))
        return strchr(at, '\n') + 1;
    if (*at == '\0')
        return at;
    g_string_append_c(value, (char)(*at == 'n' ? '\n' : *at == 't' ? '\t' : *at));
    return at + 1;
}

static const char *
read_value(const char *at, char **out_value)
{
    GString *value = g_string_new(NULL);
    gsize length = 0; /* without white space at the end */
    gboolean is_quoted = FALSE;
    at += strspn(at, " \t");
    at += *at == '=' ? 1 + strspn(at + 1, " \t") : 0;
    while (*at != '\0' && *at != '\n' && (is_quoted || (*at != '#' && *at != ';'))) {
        char next = *at++;
        if (next == '"')
            is_quoted = !is_quoted;
        else if (next == '\\')
            at = read_escape(at, value);
        else
            g_string_append_c(value, next);
        length = is_quoted || !g_ascii_isspace(next) ? value->len : length;
    }
    *out_value = g_string_free(g_string_truncate(value, length), FALSE);
    return strchrnul(at, '\n');
}

GPtrArray *
ws_git_config_parse(const char *text)
{
    GPtrArray *settings = g_ptr_array_new_with_free_func(setting_free);
    g_autoptr(GString) section = g_string_new(NULL);
    g_autoptr(GString) subsection = g_string_new(NULL);
    const char *at = text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0);
    while (*(at += strspn(at, " \t\r\n\f\v")) != '\0') {
        gsize length = strspn(at, NAME_CHARACTERS);
        if (length == 0) {
            at = *at == '[' ? read_header(at + 1, section, subsection) : strchrnul(at, '\n');
            continue;
        }
        WsGitSetting *setting = g_new(WsGitSetting, 1);
        *setting = (WsGitSetting){g_strdup(section->str), g_strdup(subsection->str),
                                  g_ascii_strdown(at, (gssize)length), .start = at - text};
        at = read_value(at + length, &setting->value);
        setting->end = at - text;
        g_ptr_array_add(settings, setting);
    }
    return settings;
}

const char *
ws_git_config_get(const GPtrArray *settings, const char *section, const char *subsection,
                  const char *key)
{
    for (guint i = settings->len; i-- > 0;) {
        const WsGitSetting *setting = settings->pdata[i];
        if (g_str_equal(setting->key, key) && g_str_equal(setting->section, section) &&
            g_str_equal(setting->subsection, subsection))
            return setting->value;
    }
    return NULL;
}

char *
ws_git_config_drop(const char *text, gboolean (*test)(const WsGitSetting *setting))
{
    g_autoptr(GPtrArray) settings = ws_git_config_parse(text);
    GString *kept = g_string_new(NULL);
    gsize done = 0;
    for (guint i = 0; i < settings->len; i++) {
        const WsGitSetting *setting = settings->pdata[i];
        if (!test(setting))
            continue;
        gsize start = setting->start;
        while (start > done && (text[start - 1] == ' ' || text[start - 1] == '\t'))
            start--;
        gboolean is_whole_line = start == 0 || text[start - 1] == '\n';
        g_string_append_len(kept, text + done, (gssize)(start - done));
        done = setting->end + (is_whole_line && text[setting->end] == '\n');
    }
    return g_string_free(g_string_append(kept, text + done), FALSE);
}

/* Text that defeats the search is given up, not passed as clean. */
static char *
replace(const char *text, const char *pattern, const char *replacement)
{
    g_autoptr(GRegex) regex =
        g_regex_new(pattern, G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_MULTILINE, 0, NULL);
    char *result = g_regex_replace(regex, text, -1, 0, replacement, 0, NULL);
    return result != NULL ? result : g_strdup("");
}

char *
ws_git_scrub_urls(const char *text)
{
    if (strstr(text, "://") == NULL)
        return g_strdup(text);
    /* Over HTTP, a user alone may be a token. */
    g_autofree char *rest = replace(text, "((?:http|ftp)s?://)[^/\\s]*@", "\\1");
    return replace(rest, "(://[^/\\s:@]*):[^/\\s]*@", "\\1@");
}

/* A helper can be a shell line that prints the password. */
static gboolean
can_hold_credentials(const WsGitSetting *setting)
{
    return g_str_equal(setting->section, "credential") ||
           g_regex_match_simple(SECRET_KEY_ENDING "$", setting->key, G_REGEX_RAW, 0) ||
           (g_str_has_suffix(setting->key, "proxy") && strchr(setting->value, '@') != NULL);
}

char *
ws_git_config_scrub(const char *text)
{
    g_autofree char *active = ws_git_config_drop(text, can_hold_credentials);
    g_autofree char *commented =
        replace(active, "^[ \\t]*+[#;][^=\\n]*" SECRET_KEY_ENDING "[ \\t]*=[^\\n]*\\n?", "");
    return ws_git_scrub_urls(commented);
}
