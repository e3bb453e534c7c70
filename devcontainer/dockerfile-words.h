/* The words of a Dockerfile: quotes, the @escape character and variables. */
#pragma once
#include <glib.h>

/* Takes the word at the start of *@text as it is written, and the white space after it. */
char *ws_word_take(const char **text, char escape);

/* Without its quotes and escapes. Variables are left as they are. */
char *ws_word_unquote(const char *word, char escape);

typedef struct {
    GHashTable *values; /* by name; NULL for one that is set to what could not be expanded */
    char escape;
    gsize work; /* so far, which is capped; starts at 0 */
} WsWordScope;

/* The same, with $V, ${V} and these forms expanded: - + ? with or without a colon, # ## % %% / //.
 * NULL if BuildKit would refuse it, or if it is too long or too much work. */
char *ws_word_expand(WsWordScope *scope, const char *word);
