/* Real git repositories for tests, and sources made from them. */
#pragma once
#include "tests/unit/scratch.h"

#include "common/libgit2.h"
#include "devcontainer/source.h"

/* For a group of tests: keeps the user's settings, keys and proxies away, and puts clones in the
 * folder "tmp" of the current one. */
int start_git(void **state);
int stop_git(void **state);

/* Runs @script in sh -e, and gives its output, which lasts until the next call. There,
 * `commit FOLDER NAME` commits a file of that name, and `new FOLDER NAME` makes a repository so. */
G_GNUC_PRINTF(1, 2)
const char *sh(const char *script, ...);

/* A repository whose default branch is main. */
git_repository *make_repository(const char *path, gboolean is_bare);

/* Commits to @branch, on top of main, a file or (if @text is NULL) a submodule. */
git_oid commit_entry(git_repository *repository, const char *branch, const char *name,
                     const char *text);

/* Fetches @spec, and appends each warning to @warnings (which may be NULL) as a line. */
WsSource *try_fetch(const char *spec, const char *ref, GString *warnings, GError **error);
WsSource *fetch(const char *spec, const char *ref, GString *warnings);

void assert_source_file(const WsSource *source, const char *path, const char *expected);
void assert_no_clone_is_left(void);
void assert_no_secret_below(const char *path);
