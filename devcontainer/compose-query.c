#include "devcontainer/compose-query.h"

#include <string.h>

#include "common/error.h"
#include "devcontainer/environment.h"
#include "devcontainer/host-paths.h"

void
ws_compose_query_free(WsComposeQuery *query)
{
    g_strfreev(query->files);
    g_strfreev(query->arguments);
    g_strfreev(query->env);
    g_free(query->input);
    g_free(query);
}

/* From the caller, or else from the .env at the source's top. Compose itself reads only the one
 * beside its first file. */
static char *
find_setting(const WsPlan *plan, WsFiles *files, const char *name)
{
    const char *given = g_environ_getenv(plan->local_env, name);
    g_autofree char *text = given == NULL ? ws_files_read_text(files, ".env", NULL) : NULL;
    if (text == NULL)
        return given != NULL && *given != '\0' ? g_strdup(given) : NULL;

    g_autofree char *pattern = g_strconcat(
        "^[ \\t]*(?:export +)?", name, "[ \\t]*=[ \\t]*[\"']?([^\\s\"'#$]+)(?![^\\s\"'])", NULL);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static GStrv
choose_files(const WsPlan *plan, WsFiles *files)
{
    GStrv named = plan->compose->files;
    g_autofree char *list = *named == NULL ? find_setting(plan, files, "COMPOSE_FILE") : NULL;
    return list != NULL ? g_strsplit(list, ":", -1) : g_strdupv(named);
}

static gboolean
check_files(GStrv paths, WsFiles *files, GError **error)
{
    for (; *paths != NULL; paths++) {
        g_autofree char *text = ws_files_read_text(files, *paths, error);
        if (text == NULL) {
            g_prefix_error(error, "cannot read the Compose file: ");
            return FALSE;
        }
    }
    return TRUE;
}

/* Compose refuses a name that is empty, or that starts with - or _. */
static char *
tidy_name(const char *text)
{
    GString *name = g_string_new(NULL);
    for (; *text != '\0'; text++) {
        if (g_ascii_isalnum(*text) || (name->len > 0 && (*text == '-' || *text == '_')))
            g_string_append_c(name, g_ascii_tolower(*text));
    }
    return g_string_free(name->len > 0 ? name : g_string_append(name, "workspace"), FALSE);
}

/* For a project that does not name itself. */
static char *
default_name(const WsPlan *plan, const char *folder)
{
    g_autofree char *name = g_str_equal(folder, ".devcontainer")
                                ? g_strconcat(plan->folder_name, "_devcontainer", NULL)
                            : g_str_equal(folder, ".") ? g_strdup(plan->folder_name)
                                                       : g_path_get_basename(folder);
    return tidy_name(name);
}

static GStrv
choose_env(const WsPlan *plan, WsFiles *files)
{
    GStrv env = g_new0(char *, 1);
    g_autofree char *top = ws_host_top(plan);
    env = g_environ_setenv(env, "PWD", top, TRUE);
    ws_env_overlay(&env, (const char *const *)plan->local_env);
    g_autofree char *given = find_setting(plan, files, "COMPOSE_PROJECT_NAME");
    g_autofree char *name = given != NULL ? tidy_name(given) : NULL;
    return name != NULL ? g_environ_setenv(env, "COMPOSE_PROJECT_NAME", name, TRUE) : env;
}

static void
add_path(GStrvBuilder *arguments, const char *flag, const char *path)
{
    g_autofree char *word = g_strconcat(flag, "=./", path, NULL);
    g_strv_builder_add(arguments, word);
}

WsComposeQuery *
ws_compose_query_new(const WsPlan *plan, WsFiles *files, GError **error)
{
    const WsCompose *compose = plan->compose;
    g_autoptr(WsComposeQuery) query = g_new0(WsComposeQuery, 1);
    query->files = choose_files(plan, files);
    if (!check_files(query->files, files, error))
        return NULL;
    query->env = choose_env(plan, files);

    g_autofree char *folder = g_path_get_dirname(*query->files != NULL ? *query->files : ".");
    g_autofree char *name = default_name(plan, folder);
    query->input = g_strdup_printf("name: \"%s\"\n", name);
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    if (*query->files != NULL) {
        add_path(arguments, "--project-directory", folder);
        g_strv_builder_add(arguments, "--file=-");
    }
    for (GStrv file = query->files; *file != NULL; file++)
        add_path(arguments, "--file", *file);
    g_strv_builder_add_many(arguments, "config", "--format=json", NULL);

    /* To name a service is to turn its profile on. */
    if (compose->run_services != NULL) {
        g_strv_builder_add_many(arguments, "--", compose->service, NULL);
        g_strv_builder_addv(arguments, (const char **)compose->run_services);
    }
    query->arguments = g_strv_builder_end(arguments);
    return g_steal_pointer(&query);
}
