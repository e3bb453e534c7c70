#include "devcontainer/dockerfile-words.h"

#include <fnmatch.h>
#include <string.h>

#define NAME_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"
#define MAX_WORD_LENGTH 4096
#define MAX_DEPTH 32
#define MAX_WORK (32 * 1024 * 1024)

char *
ws_word_take(const char **text, char escape)
{
    const char *at = *text;
    for (char quote = 0; *at != '\0' && (quote != 0 || !g_ascii_isspace(*at)); at++) {
        if (*at == escape && quote != '\'' && at[1] != '\0')
            at++;
        else if (quote == 0 && (*at == '"' || *at == '\''))
            quote = *at;
        else if (*at == quote)
            quote = 0;
    }
    char *word = g_strndup(*text, at - *text);
    while (g_ascii_isspace(*at))
        at++;
    *text = at;
    return word;
}

typedef struct {
    WsWordScope *scope; /* NULL to leave variables alone */
    char escape;
    const char *at;
    guint depth;
} Lexer;

static gboolean expand_variable(Lexer *self, GString *out);

/* Goes as far as the end, or one of @stops outside quotes. */
static gboolean
expand_until(Lexer *self, const char *stops, GString *out)
{
    char quote = 0;
    while (*self->at != '\0' && (quote != 0 || strchr(stops, *self->at) == NULL)) {
        char c = *self->at++;
        char next = *self->at;
        if (c == self->escape && next != '\0' &&
            (quote == 0 || (quote == '"' && (next == '"' || next == '$' || next == c))))
            g_string_append_c(out, *self->at++);
        else if (c == quote)
            quote = 0;
        else if (quote == 0 && (c == '"' || c == '\''))
            quote = c;
        else if (c != '$' || quote == '\'' || self->scope == NULL)
            g_string_append_c(out, c);
        else if (!expand_variable(self, out) || out->len > MAX_WORD_LENGTH)
            return FALSE;
    }
    return quote == 0;
}

static gboolean
matches(WsWordScope *scope, const char *pattern, const char *text, gsize length)
{
    scope->work += (length + 1) * (strlen(pattern) + 1);
    if (scope->work > MAX_WORK)
        return FALSE;
    g_autofree char *part = g_strndup(text, length);
    return fnmatch(pattern, part, 0) == 0;
}

/* The length of the shortest or longest start, or end, of @text that matches; or -1. */
static gssize
find_affix(WsWordScope *scope, const char *pattern, const char *text, gboolean is_end,
           gboolean is_longest)
{
    gsize size = strlen(text);
    for (gsize i = 0; i <= size && scope->work <= MAX_WORK; i++) {
        gsize length = is_longest ? size - i : i;
        if (matches(scope, pattern, is_end ? text + size - length : text, length))
            return (gssize)length;
    }
    return -1;
}

static gboolean
replace(Lexer *self, const char *value, gboolean is_all, const char *pattern, GString *out)
{
    g_autoptr(GString) replacement = g_string_new(NULL);
    if (*self->at != '/')
        return FALSE;
    self->at++;
    if (!expand_until(self, "}", replacement))
        return FALSE;
    for (gboolean may = TRUE; *value != '\0' && out->len <= MAX_WORD_LENGTH;) {
        gssize length = may ? find_affix(self->scope, pattern, value, FALSE, TRUE) : 0;
        if (length > 0) {
            g_string_append(out, replacement->str);
            may = is_all;
        } else {
            g_string_append_c(out, *value);
        }
        value += MAX(length, 1);
    }
    return TRUE;
}

/* What follows the name in ${V...}, up to the brace. @value is NULL if V is not set. */
static gboolean
modify(Lexer *self, const char *value, GString *out)
{
    gboolean has_colon = *self->at == ':';
    char sign = self->at[has_colon];
    if (sign == '\0' || strchr(has_colon ? "-+?" : "-+?#%/", sign) == NULL)
        return FALSE;
    self->at += has_colon + 1;
    gboolean is_double = strchr("#%/", sign) != NULL && *self->at == sign;
    self->at += is_double;
    g_autoptr(GString) word = g_string_new(NULL);
    if (!expand_until(self, sign == '/' ? "/}" : "}", word))
        return FALSE;

    gboolean is_set = value != NULL && (!has_colon || *value != '\0');
    value = value != NULL ? value : "";
    if (sign == '/')
        return replace(self, value, is_double, word->str, out);
    if (sign == '#' || sign == '%') {
        gssize length = find_affix(self->scope, word->str, value, sign == '%', is_double);
        length = MAX(length, 0);
        g_string_append_len(out, sign == '#' ? value + length : value,
                            (gssize)strlen(value) - length);
    } else {
        g_string_append(out, is_set == (sign == '+') ? word->str : value);
    }
    return is_set || sign != '?';
}

static gboolean
expand_variable(Lexer *self, GString *out)
{
    gboolean has_braces = *self->at == '{';
    self->at += has_braces;
    g_autofree char *name = g_strndup(self->at, strspn(self->at, NAME_CHARACTERS));
    self->at += strlen(name);
    if (*name == '\0') {
        g_string_append_c(out, '$');
        return !has_braces;
    }
    gpointer value = NULL;
    if (g_hash_table_lookup_extended(self->scope->values, name, NULL, &value) && value == NULL)
        return FALSE;
    self->scope->work += value != NULL ? strlen(value) : 0;
    if (self->scope->work > MAX_WORK || ++self->depth > MAX_DEPTH)
        return FALSE;
    if (!has_braces || *self->at == '}')
        g_string_append(out, value != NULL ? value : "");
    else if (!modify(self, value, out) || *self->at != '}')
        return FALSE;
    self->at += has_braces;
    self->depth--;
    return self->scope->work <= MAX_WORK;
}

char *
ws_word_unquote(const char *word, char escape)
{
    GString *out = g_string_new(NULL);
    expand_until(&(Lexer){NULL, escape, word, 0}, "", out);
    return g_string_free(out, FALSE);
}

char *
ws_word_expand(WsWordScope *scope, const char *word)
{
    g_autoptr(GString) out = g_string_new(NULL);
    return expand_until(&(Lexer){scope, scope->escape, word, 0}, "", out) ? g_strdup(out->str)
                                                                          : NULL;
}
