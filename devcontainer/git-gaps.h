/* What git would bring to a checkout, but a copy of its folder lacks. */
#pragma once
#include "common/progress.h"

/* Warns of submodules that are empty, and of LFS files that are only pointers. @checkout and its
 * @git_folder are real paths; in a warning, its files are said to be in the folder @name. */
void ws_git_warn_of_gaps(const char *checkout, const char *git_folder, const char *name,
                         const WsProgress *progress);
