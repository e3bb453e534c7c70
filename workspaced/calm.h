/* Waiting for a moment at which work in the background takes no processor from anybody. A lower
 * priority would do that too, but an ordinary user cannot raise it again once a VM is in use. */
#pragma once
#include <glib.h>

/* Returns when a processor has been spare for @duration_ms, when the atomic *@is_urgent is set, or
 * after 15 times as long on a host that is never calm. @is_urgent may be NULL. */
void ws_await_calm(guint duration_ms, const gint *is_urgent);
