#!/bin/sh
set -eu
echo "$GREETING, $_REMOTE_USER" >"$_REMOTE_USER_HOME/.greeting"
