/* Confinement of a host process with bubblewrap. */
#pragma once
#include <glib.h>

/* Whether bubblewrap can confine a process here; the error says why not. Blocks. */
gboolean ws_sandbox_check(GError **error);

/* Appends the start of a bwrap command line to @argv: every namespace unshared, no capabilities,
 * no environment, and no files but the system's programs and libraries, read-only. The caller
 * adds its own binds, then "--" and the program.
 *
 * There is no /proc, on purpose: through /proc/self/fd, a process could open for writing a file
 * that it was handed read-only. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_sandbox_begin(GStrvBuilder *argv, GError **error);
