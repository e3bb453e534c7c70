/* A tar header as an entry. */
#pragma once
#include <archive_entry.h>

#include "snapshots/entry.h"

/* The entry has no name, and has passed ws_entry_check(). Not for hard links. */
G_GNUC_WARN_UNUSED_RESULT
WsEntry *ws_entry_from_tar(struct archive_entry *header, GError **error);
