#include "devcontainer/git-program.h"

#include <sys/resource.h>

#include "common/error.h"
#include "common/process.h"
#include "common/text.h"

#define MAX_MEMORY ((rlim_t)4 << 30)
#define MAX_FILE_SIZE ((rlim_t)8 << 30)

static void
lower_limit(int resource, rlim_t most)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur > most)
        setrlimit(resource, &(struct rlimit){most, most});
}

/* A few bytes of a pack can stand for any amount. */
static void
bound(gpointer unused)
{
    lower_limit(RLIMIT_DATA, MAX_MEMORY);
    lower_limit(RLIMIT_FSIZE, MAX_FILE_SIZE);
}

static GSubprocess *
start(const WsGitCall *call, const char *const *argv, GError **error)
{
    /* We may have been started by a hook, for which git sets these. */
    static const char *const of_a_repository[] = {"GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE",
                                                  "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"};
    g_autoptr(GSubprocessLauncher) launcher =
        g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_STDIN_PIPE | G_SUBPROCESS_FLAGS_STDOUT_PIPE |
                                  G_SUBPROCESS_FLAGS_STDERR_PIPE);
    for (gsize i = 0; i < G_N_ELEMENTS(of_a_repository); i++)
        g_subprocess_launcher_unsetenv(launcher, of_a_repository[i]);
    g_subprocess_launcher_setenv(launcher, "GIT_TERMINAL_PROMPT", "0", TRUE);
    if (call->git_folder != NULL)
        g_subprocess_launcher_setenv(launcher, "GIT_DIR", call->git_folder, TRUE);
    if (call->folder != NULL)
        g_subprocess_launcher_set_cwd(launcher, call->folder);
    if (call->is_bounded)
        g_subprocess_launcher_set_child_setup(launcher, bound, NULL, NULL);
    return g_subprocess_launcher_spawnv(launcher, argv, error);
}

static char *
text_of(GBytes *bytes)
{
    gsize size = 0;
    const char *data = g_bytes_get_data(bytes, &size);
    return g_strndup(size > 0 ? data : "", size);
}

char *
ws_git_run(const WsGitCall *call, GError **error, ...)
{
    g_autofree char *program = ws_program_find("git", error);
    if (program == NULL)
        return NULL;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, program, "-c", "core.hooksPath=/dev/null", NULL);
    va_list words;
    va_start(words, error);
    for (const char *word; (word = va_arg(words, const char *)) != NULL;)
        g_strv_builder_add(builder, word);
    va_end(words);
    g_auto(GStrv) argv = g_strv_builder_end(builder);

    const char *input = call->input != NULL ? call->input : "";
    g_autoptr(GBytes) in = g_bytes_new_static(input, strlen(input));
    g_autoptr(GBytes) out = NULL;
    g_autoptr(GBytes) err = NULL;
    g_autoptr(GSubprocess) process = start(call, (const char *const *)argv, error);
    if (process == NULL || !g_subprocess_communicate(process, in, NULL, &out, &err, error))
        return NULL;
    if (g_subprocess_get_successful(process))
        return text_of(out);
    g_autofree char *said = text_of(err);
    g_autofree char *last = ws_text_last_lines(said, 8);
    return ws_fail_null(error, WS_ERROR_FAILED, "git failed: %.2000s", last);
}
