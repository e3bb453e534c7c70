/* Making the git repositories in a folder fit to leave the host. */
#pragma once
#include "common/progress.h"
#include "common/tar.h"

/* How the copy of @path must differ from it, for each repository in it at any depth: credentials
 * are left out, and a worktree or a submodule whose repository lies outside gets that as its .git
 * folder, unless it also lies outside the real folder @fence, which may be NULL. What the copy will
 * still lack is reported as warnings. Changes nothing on the host. */
WsTarEdits *ws_git_plan_copy(const char *path, const char *fence, const WsProgress *progress);
