/* Untrusted bytes as text. Messages hold them raw; they are escaped once, where they are shown. */
#pragma once
#include <glib.h>

/* Whether @c is a control, or changes the direction of text. */
gboolean ws_char_steers_terminal(gunichar c);

/* For a terminal, on one line: controls, direction overrides and bytes that are not UTF-8 become
 * \xNN, and a backslash is doubled, so two names never look alike. */
char *ws_text_escape_name(const char *text);

/* For a terminal, as prose or program output: the same, but newlines, tabs and backslashes stay,
 * and CRLF becomes a newline. @size may be -1 for a string. */
char *ws_text_escape_block(const char *text, gssize size);

/* Any bytes as valid UTF-8, reversibly: each byte that is not UTF-8 (and each byte of a literal
 * U+FFFD) becomes U+FFFD and two hex digits. All other text is unchanged. */
char *ws_text_encode(const char *bytes);
char *ws_text_decode(const char *text);

/* The last @count lines of @text, without white space at the end. */
char *ws_text_last_lines(const char *text, guint count);

/* Appends to @tail, and drops its oldest bytes beyond @limit. NUL bytes become spaces. */
void ws_text_append_tail(GString *tail, const char *data, gsize size, gsize limit);
