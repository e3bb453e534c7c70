/* The container's share of the machine. What is left over keeps the agent answering, whatever runs
 * in there. It guards against accidents: the container's root can get around it. */
#pragma once
#include <glib.h>
#include <sys/types.h>

/* Before each container starts. @pids is 0 for no limit on processes. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_limits_apply(guint pids, GError **error);

/* Has the kernel never kill @init for lack of memory, which would end the container. */
void ws_limits_spare(pid_t init);

/* For the container's end: its init needs a few pages, even if files in a tmpfs hold all others. */
void ws_limits_open_reserve(void);

/* Sets *@error from the errno of a fork into the container. */
void ws_limits_explain_fork(GError **error);

/* How many kills for lack of memory a user has been told of. A command notes it when it starts. */
guint64 ws_limits_kills_told(void);

/* When it ends: a line that tells of those beyond @told, or NULL if there are none. */
char *ws_limits_tell_of_kills(guint64 told, gboolean is_for_terminal);
