/* What a plan takes from the source's files: --env-file, in the format of `docker run`. */
#include <string.h>

#include "common/error.h"
#include "devcontainer/environment.h"
#include "devcontainer/lists.h"
#include "devcontainer/names.h"
#include "devcontainer/plan-private.h"

/* A value is all that follows the =, quotes too. A bare NAME asks for the host's value. Gives NULL
 * for a line that sets nothing, which is never shown, as it may be a part of a secret. */
static char *
read_line(WsPlan *plan, const char *path, guint number, char *line)
{
    if (g_str_has_suffix(line, "\r"))
        line[strlen(line) - 1] = '\0';
    g_strchug(line);
    if (*line == '\0' || *line == '#')
        return NULL;
    gsize length = strcspn(line, "= \t");
    if (length > 0 && line[length] == '=')
        return g_strdup(line);
    if (!g_regex_match_simple("^[A-Za-z_]\\w*\\z", line, G_REGEX_RAW, 0)) {
        ws_plan_warn(plan, "%s:%u:1: this line is not NAME=VALUE, and was skipped", path, number);
        return NULL;
    }

    WsExpansion expansion = {.keeps_secrets = TRUE};
    g_autofree char *text = g_strdup_printf("%s=${localEnv:%s}", line, line);
    g_autofree char *entry = ws_expand_local(&expansion, text, plan);
    if (!expansion.has_gap)
        return g_steal_pointer(&entry);
    ws_plan_warn(plan, "%s:%u:1: %.200s is left unset; to pass it in, use --env %.200s", path,
                 number, line, line);
    return NULL;
}

static gboolean
read_env_file(WsPlan *plan, WsFiles *files, const char *path, gsize *total, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *text = ws_files_read_text(files, path, &cause);
    if (g_error_matches(cause, WS_ERROR, WS_ERROR_NOT_FOUND)) {
        ws_plan_warn(plan, "--env-file %s was skipped, as the source has no such file", path);
        return TRUE;
    }
    if (text == NULL) {
        g_propagate_prefixed_error(error, g_steal_pointer(&cause), "--env-file in \"runArgs\": ");
        return FALSE;
    }
    if ((*total += strlen(text)) > (gsize)WS_PLAN_MAX_ENV_FILE_KIB << 10)
        return ws_fail(error, WS_ERROR_INVALID,
                       "with %s, the files of --env-file are larger than %d KiB", path,
                       WS_PLAN_MAX_ENV_FILE_KIB);

    g_autoptr(GPtrArray) entries = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    char *rest = text;
    for (guint number = 1; rest != NULL; number++) {
        char *entry = read_line(plan, path, number, strsep(&rest, "\n"));
        if (entry != NULL)
            g_ptr_array_add(entries, entry);
    }
    ws_env_overlay(&plan->base_env, (const char *const *)entries->pdata);
    return TRUE;
}

gboolean
ws_plan_apply_files(WsPlan *plan, WsFiles *files, GError **error)
{
    gsize total = 0;
    for (GStrv path = plan->env_files; plan->refusal == NULL && *path != NULL; path++) {
        if (!read_env_file(plan, files, *path, &total, error))
            return FALSE;
    }
    return TRUE;
}
