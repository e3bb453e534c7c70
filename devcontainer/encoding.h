/* A text file as editors and Windows tools save it. */
#pragma once
#include <glib.h>

/* @bytes, which are UTF-8, UTF-16 or UTF-32, as UTF-8 with no BOM and no NUL. An error gives the
 * place in @file. */
char *ws_decode_text_file(const char *file, GBytes *bytes, GError **error);
