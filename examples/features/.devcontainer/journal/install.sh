#!/bin/sh
set -eu
mkdir -p /opt/journal/bin /var/journal
cp journal /opt/journal/bin/

# A new volume starts as a copy of what the image has in its place.
chown "$_REMOTE_USER" /var/journal
