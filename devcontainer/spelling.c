#include "devcontainer/spelling.h"

#include <string.h>

#define MAX_LENGTH 40

static char *
simplify(const char *name)
{
    GString *plain = g_string_new(NULL);
    for (; *name != '\0' && plain->len < MAX_LENGTH; name++) {
        if (strchr("-_ ", *name) == NULL)
            g_string_append_c(plain, g_ascii_tolower(*name));
    }
    return g_string_free(plain, FALSE);
}

/* An edit adds, drops or changes a letter, or swaps two. */
static gsize
count_edits(const char *a, const char *b)
{
    gsize edits[MAX_LENGTH + 1][MAX_LENGTH + 1] = {0};
    gsize a_length = strlen(a);
    gsize b_length = strlen(b);
    for (gsize i = 0; i <= a_length; i++) {
        for (gsize j = 0; j <= b_length; j++) {
            gsize best = MAX(i, j);
            if (i > 0 && j > 0) {
                best = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
                best = MIN(best, edits[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    }
    return edits[a_length][b_length];
}

const char *
ws_nearest_name(const char *word, const char *const *names)
{
    g_autofree char *plain_word = simplify(word);
    const char *nearest = NULL;
    gsize fewest = G_MAXSIZE;
    for (; *names != NULL; names++) {
        g_autofree char *plain_name = simplify(*names);
        gsize edits = count_edits(plain_word, plain_name);
        gsize longer = MAX(strlen(plain_word), strlen(plain_name));
        gboolean is_cut_short = edits * 2 <= longer && g_str_has_prefix(plain_name, plain_word);
        if (edits < fewest && (edits * 5 <= longer * 2 || is_cut_short)) {
            nearest = *names;
            fewest = edits;
        }
    }
    return nearest;
}
