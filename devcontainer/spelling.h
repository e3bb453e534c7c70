/* Guessing what a misspelt name was meant to be. */
#pragma once
#include <glib.h>

/* The one of @names that is fewest edits from @word, or NULL if none is close. Case, dashes and
 * underscores count for nothing. */
const char *ws_nearest_name(const char *word, const char *const *names);
