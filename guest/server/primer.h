/* An emulator must translate the image's loader and C library before any command can run, which
 * takes several times as long as a short command does. This has that done on a second processor,
 * while the container is still being set up, by running the image's `cat`.
 *
 * Nobody has asked for that, and the image is not trusted. So it can only read and compute: it can
 * write no file, open no socket, start no process, and lives for two seconds at most. */
#pragma once
#include <glib.h>
#include <sys/types.h>

/* For a disk that is mounted. If a probe of the environment is to come, its shells are run first.
 * Gives the child, which the agent must reap; or 0 if there is none. */
pid_t ws_primer_start(gboolean has_probe);
