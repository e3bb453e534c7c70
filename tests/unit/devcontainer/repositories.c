#include "tests/unit/devcontainer/repositories.h"

#include <sys/stat.h>

#include "devcontainer/git-copy.h"

/* libgit2 1.5 leaks the match data of every regular expression that does not match. */
const char *__lsan_default_suppressions(void);
const char *
__lsan_default_suppressions(void)
{
    return "leak:libpcre2-8";
}

int
start_git(void **state)
{
    static const char *const unwanted[] = {"http_proxy",  "https_proxy",     "HTTP_PROXY",
                                           "HTTPS_PROXY", "GIT_SSH_COMMAND", "GIT_ASKPASS",
                                           "SSH_ASKPASS", "GIT_DIR"};
    static const char *const wanted[][2] = {
        {"TMPDIR", "tmp"},
        {"GIT_CONFIG_GLOBAL", "/dev/null"},
        {"GIT_CONFIG_NOSYSTEM", "1"},
        {"GIT_AUTHOR_NAME", "Test"},
        {"GIT_COMMITTER_NAME", "Test"},
        {"EMAIL", "test@example.test"},
        {"LC_ALL", "C"},
    };
    static const git_config_level_t levels[] = {GIT_CONFIG_LEVEL_SYSTEM, GIT_CONFIG_LEVEL_XDG,
                                                GIT_CONFIG_LEVEL_GLOBAL};
    for (gsize i = 0; i < G_N_ELEMENTS(unwanted); i++)
        g_unsetenv(unwanted[i]);
    for (gsize i = 0; i < G_N_ELEMENTS(wanted); i++)
        g_setenv(wanted[i][0], wanted[i][1], TRUE);
    if (git_libgit2_init() < 0)
        return -1;
    for (gsize i = 0; i < G_N_ELEMENTS(levels); i++)
        git_libgit2_opts(GIT_OPT_SET_SEARCH_PATH, levels[i], "");
    return 0;
}

int
stop_git(void **state)
{
    return git_libgit2_shutdown();
}

const char *
sh(const char *script, ...)
{
    static char *output;
    va_list arguments;
    va_start(arguments, script);
    g_autofree char *line = g_strdup_vprintf(script, arguments);
    va_end(arguments);
    g_autofree char *whole = g_strconcat(
        "git() { command git -c init.defaultBranch=main -c protocol.file.allow=always \"$@\"; }\n"
        "commit() { echo \"$2\" >\"$1/$2\"; git -C \"$1\" add .; git -C \"$1\" commit -qm \"$2\"; "
        "}\n"
        "new() { git init -q \"$1\"; commit \"$1\" \"$2\"; }\n",
        line, NULL);
    g_autofree char *complaints = NULL;
    int status = 0;
    g_clear_pointer(&output, g_free);
    assert_true(g_spawn_sync(NULL, (char *[]){"/bin/sh", "-ec", whole, NULL}, NULL, 0, NULL, NULL,
                             &output, &complaints, &status, NULL));
    if (status != 0)
        fail_msg("%s\nfailed: %s%s", line, output, complaints);
    return output;
}

git_repository *
make_repository(const char *path, gboolean is_bare)
{
    git_repository_init_options options;
    git_repository_init_options_init(&options, GIT_REPOSITORY_INIT_OPTIONS_VERSION);
    options.flags = GIT_REPOSITORY_INIT_MKPATH | (is_bare ? GIT_REPOSITORY_INIT_BARE : 0);
    options.initial_head = "main";
    git_repository *repository = NULL;
    assert_int_equal(git_repository_init_ext(&repository, path, &options), 0);
    return repository;
}

static git_object *
write_tree(git_repository *repository, const char *name, const char *text)
{
    g_autoptr(git_object) base = NULL;
    git_revparse_single(&base, repository, "main^{tree}");
    git_oid id = {{1}}; /* a submodule's commit is in another repository */
    if (text != NULL)
        assert_int_equal(git_blob_create_from_buffer(&id, repository, text, strlen(text)), 0);

    git_treebuilder *builder = NULL;
    git_filemode_t mode = text != NULL ? GIT_FILEMODE_BLOB : GIT_FILEMODE_COMMIT;
    assert_int_equal(git_treebuilder_new(&builder, repository, (git_tree *)base), 0);
    assert_int_equal(git_treebuilder_insert(NULL, builder, name, &id, mode), 0);
    assert_int_equal(git_treebuilder_write(&id, builder), 0);
    git_treebuilder_free(builder);

    git_object *tree = NULL;
    assert_int_equal(git_object_lookup(&tree, repository, &id, GIT_OBJECT_TREE), 0);
    return tree;
}

git_oid
commit_entry(git_repository *repository, const char *branch, const char *name, const char *text)
{
    const git_signature author = {.name = "Test", .email = "test@example.test"};
    g_autofree char *ref = g_strconcat("refs/heads/", branch, NULL);
    g_autoptr(git_object) tree = write_tree(repository, name, text);
    g_autoptr(git_object) parent = NULL;
    git_revparse_single(&parent, repository, "main");
    git_oid id;
    assert_int_equal(git_commit_create_v(&id, repository, ref, &author, &author, NULL, name,
                                         (git_tree *)tree, parent == NULL ? 0 : 1, parent),
                     0);
    return id;
}

static void
on_progress(const WsProgressEvent *event, gpointer warnings)
{
    assert_null(strstr(event->text, "secret"));
    if (event->kind == WS_PROGRESS_WARNING && warnings != NULL)
        g_string_append_printf(warnings, "%s\n", event->text);
}

WsSource *
try_fetch(const char *spec, const char *ref, GString *warnings, GError **error)
{
    mkdir("tmp", 0700);
    g_autoptr(WsSource) source = ws_source_new(spec, error);
    WsProgress progress = {on_progress, warnings};
    if (source == NULL || !ws_source_fetch(source, ref, &progress, NULL, error))
        return NULL;
    ws_tar_edits_free(ws_git_plan_copy(source->folder, NULL, &progress));
    return g_steal_pointer(&source);
}

WsSource *
fetch(const char *spec, const char *ref, GString *warnings)
{
    g_autoptr(GError) error = NULL;
    WsSource *source = try_fetch(spec, ref, warnings, &error);
    assert_no_error(error);
    assert_non_null(source);
    return source;
}

void
assert_source_file(const WsSource *source, const char *path, const char *expected)
{
    g_autofree char *full = g_build_filename(source->folder, path, NULL);
    assert_file(full, expected);
}

void
assert_no_clone_is_left(void)
{
    g_autoptr(GDir) folder = g_dir_open("tmp", 0, NULL);
    assert_non_null(folder);
    assert_null(g_dir_read_name(folder));
}

void
assert_no_secret_below(const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder != NULL && (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *child = g_build_filename(path, name, NULL);
        assert_no_secret_below(child);
    }
    g_autofree char *data = NULL;
    gsize size = 0;
    if (g_file_get_contents(path, &data, &size, NULL))
        assert_null(memmem(data, size, "secret", strlen("secret")));
}
