/* What git would bring to a working tree, but a copy of its folder lacks. */
#pragma once
#include "common/progress.h"

/* Warns of submodules that are empty, of LFS files that are only pointers, and of a repository that
 * lies outside @folder, which is a real path. A folder with no repository has no gaps. */
void ws_git_warn_of_gaps(const char *folder, const WsProgress *progress);
