/* The VM's network, which has no card: a route to nowhere, and rules that hand what would take it
 * to the agent (guest/server/egress.h). */
#pragma once
#include <glib.h>

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_network_raise(GError **error);
