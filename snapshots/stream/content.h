/* Which of a regular file's bytes are stored. Most files are stored whole, so that stock OSTree
 * prints them. One that is mostly holes is "packed": only its data is stored, end to end. */
#pragma once
#include "snapshots/entry.h"

/* The data before hole number @index, or after the last hole if @index is the number of holes. The
 * first and the last may be empty. */
WsRange ws_content_data_range(const WsEntry *file, guint index);

guint64 ws_content_data_size(const WsEntry *file);
gboolean ws_content_is_packed(const WsEntry *file);
guint64 ws_content_stored_size(const WsEntry *file);
