/* Attaches what a config asks for to a container that runs. */
#pragma once
#include "common/protocol.h"

/* For a child that has joined the container, as root. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_furnish(const WsFurnishing *furnishing, GError **error);
