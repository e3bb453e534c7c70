/* The hosts from which this host's package managers download, as rules. Each is asked itself, as it
 * knows best where its settings are and what its default is. These block, and use no network. */
#pragma once
#include <glib.h>

GStrv ws_mirrors_of_apt(GError **error);
GStrv ws_mirrors_of_npm(GError **error);
GStrv ws_mirrors_of_pip(GError **error);
