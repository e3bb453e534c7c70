/* Blanks secrets out of a stream, wherever it is cut into pieces. Each byte becomes "*", so lengths
 * stay true. */
#pragma once
#include <glib.h>

typedef struct WsMask WsMask;

WsMask *ws_mask_new(void);
void ws_mask_free(WsMask *mask);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsMask, ws_mask_free)

/* Hides @secret as it is, and as JSON, a URL and base64 would carry it. */
void ws_mask_add_secret(WsMask *mask, const char *secret);

/* Hides exactly @text too. Only the last few of these are remembered. */
void ws_mask_add_text(WsMask *mask, const char *text);

/* Appends to @out all of @data but the end of an unfinished line, as long as a secret. */
void ws_mask_feed(WsMask *mask, const void *data, gsize size, GByteArray *out);

/* Appends that end. */
void ws_mask_flush(WsMask *mask, GByteArray *out);
