/* An entry as bytes: in the side files of a commit, and on the pipe from the reader. */
#pragma once
#include "snapshots/entry.h"

void ws_record_append(GByteArray *out, const WsEntry *entry);

/* The bytes that are still to be parsed. */
typedef struct {
    const guint8 *data;
    gsize size;
} WsRecordInput;

/* Takes one record from untrusted @input. The entry has passed ws_entry_check(); any failure is
 * WS_ERROR_CORRUPT. */
G_GNUC_WARN_UNUSED_RESULT
WsEntry *ws_record_parse(WsRecordInput *input, GError **error);
