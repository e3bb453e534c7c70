#include "workspaced/egress/mirrors.h"

#include <string.h>

#include "common/error.h"
#include "common/process.h"
#include "workspaced/egress/rule.h"

static char *
ask(const char *const *argv, GError **error)
{
    g_autoptr(GBytes) output = NULL;
    if (!ws_process_run(argv, &output, NULL, error))
        return NULL;
    gsize size = 0;
    const char *text = g_bytes_get_data(output, &size);
    return g_strndup(size > 0 ? text : "", size);
}

/* The first group of each match of @pattern in @text, one to a line. */
static char *
pick(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    GString *found = g_string_new(NULL);
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *group = g_match_info_fetch(match, 1);
        g_string_append_printf(found, "%s\n", group);
    }
    return g_string_free(found, FALSE);
}

/* A rule for the host of each URL in @text. */
static GStrv
rules_for_urls(const char *text, const char *program, GError **error)
{
    g_autofree char *hosts = pick("https?://(?:[^\\s/]*@)?([^\\s/'\"\\\\,]+)", text);
    g_auto(GStrv) lines = g_strsplit(hosts, "\n", -1);
    g_autoptr(GPtrArray) rules = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    for (GStrv line = lines; *line != NULL; line++) {
        g_autoptr(WsRule) rule = ws_rule_parse(*line, NULL);
        if (rule != NULL && !g_ptr_array_find_with_equal_func(rules, rule->text, g_str_equal, NULL))
            g_ptr_array_add(rules, g_strdup(rule->text));
    }
    if (rules->len == 0)
        return ws_fail_null(error, WS_ERROR_NOT_FOUND, "this host's %s names no server", program);
    return g_strdupv((GStrv)rules->pdata);
}

/* Cloud images keep their mirrors in files that the sources only point to. */
GStrv
ws_mirrors_of_apt(GError **error)
{
    g_autofree char *sources = ask((const char *[]){"apt-get", "indextargets", "--no-release-info",
                                                    "--format", "$(REPO_URI)", NULL},
                                   error);
    if (sources == NULL)
        return NULL;
    g_autoptr(GString) text = g_string_new(sources);
    g_autofree char *paths = pick("^mirror\\+file:/*(/.*?)/?$", sources);
    g_auto(GStrv) lists = g_strsplit(paths, "\n", -1);
    for (GStrv path = lists; *path != NULL; path++) {
        g_autofree char *list = NULL;
        g_autofree char *urls =
            g_file_get_contents(*path, &list, NULL, NULL) ? pick("^(http\\S+)", list) : NULL;
        g_string_append(text, urls != NULL ? urls : "");
    }
    return rules_for_urls(text->str, "apt", error);
}

GStrv
ws_mirrors_of_npm(GError **error)
{
    g_autofree char *settings = ask(
        (const char *[]){"npm", "config", "list", "--json", "--no-update-notifier", NULL}, error);
    g_autofree char *urls =
        settings == NULL ? NULL : pick("\"(?:@[^\"]+:)?registry\": \"(.*)\"", settings);
    return urls == NULL ? NULL : rules_for_urls(urls, "npm", error);
}

/* pip's default index serves its files from a second host, which no setting names. */
GStrv
ws_mirrors_of_pip(GError **error)
{
    static const char print_default[] = "from pip._internal.models.index import PyPI\n"
                                        "print(PyPI.url, 'https://' + PyPI.file_storage_domain)";
    g_autofree char *settings =
        ask((const char *[]){"python3", "-m", "pip", "config", "list", NULL}, error);
    if (settings == NULL)
        return NULL;
    g_autofree char *urls = pick("\\.(?:index-url|extra-index-url|find-links)=(.*)", settings);
    g_autofree char *fallback =
        strstr(settings, ".index-url=") != NULL
            ? g_strdup("")
            : ask((const char *[]){"python3", "-c", print_default, NULL}, error);
    g_autofree char *text = g_strconcat(urls, fallback, NULL);
    return fallback == NULL ? NULL : rules_for_urls(text, "pip", error);
}
