/* The shell program that starts a Feature's install.sh in a builder. */
#pragma once

/* It runs in the Feature's folder, which it removes afterwards. Its arguments are the container
 * user and the remote user, and its input is the text of devcontainer-features.env. */
extern const char ws_feature_launcher[];
