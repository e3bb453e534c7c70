#include "devcontainer/context.h"

#include <limits.h>
#include <string.h>

/* A few seconds of matching. After that every file counts. */
#define MAX_STEPS (G_GINT64_CONSTANT(1) << 29)

typedef struct {
    char *pattern;
    gboolean is_exception;
} Rule;

typedef struct {
    GPtrArray *sources; /* patterns; NULL for all */
    GArray *rules;
    gboolean has_exceptions;
    gint64 steps;
} Context;

static void
context_clear(Context *self)
{
    g_clear_pointer(&self->sources, g_ptr_array_unref);
    g_array_unref(self->rules);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Context, context_clear)

/* A byte that is not UTF-8 stands for itself. */
static gunichar
take_character(const char **text)
{
    gunichar c = (guchar)(*text)[0] < 0x80 ? G_MAXUINT32 : g_utf8_get_char_validated(*text, -1);
    if (!g_unichar_validate(c))
        return (guchar) * (*text)++;
    *text = g_utf8_next_char(*text);
    return c;
}

/* Takes the rest of a [class], whose form is_plain() has checked. */
static gboolean
is_in_class(const char **pattern, gunichar c)
{
    gboolean is_negated = **pattern == '^';
    gboolean is_found = FALSE;
    for (*pattern += is_negated; **pattern != ']';) {
        gunichar low = take_character(pattern);
        gunichar high = low;
        if (**pattern == '-' && (*pattern)[1] != ']') {
            ++*pattern;
            high = take_character(pattern);
        }
        is_found |= c >= low && c <= high;
    }
    ++*pattern;
    return is_found != is_negated;
}

static gboolean match(Context *self, const char *pattern, const char *path, gboolean or_parent);

/* What follows "**" starts at any name. At the end it matches all. */
static gboolean
match_star(Context *self, const char *pattern, const char *path, gboolean or_parent)
{
    gboolean is_double = pattern[1] == '*';
    const char *rest = pattern + 1 + is_double + (is_double && pattern[2] == '/');
    if (is_double && *rest == '\0')
        return TRUE;
    for (const char *at = path; ++self->steps < MAX_STEPS; take_character(&at)) {
        if ((!is_double || at == path || at[-1] == '/') && match(self, rest, at, or_parent))
            return TRUE;
        if (*at == '\0' || (!is_double && *at == '/'))
            break;
    }
    return FALSE;
}

static gboolean
match(Context *self, const char *pattern, const char *path, gboolean or_parent)
{
    while (*pattern != '\0' && *pattern != '*') {
        if (*path == '\0' || ++self->steps >= MAX_STEPS)
            return FALSE;
        const char *start = pattern;
        gunichar c = take_character(&path);
        gunichar sign = take_character(&pattern);
        gboolean is_same = sign == '?'    ? c != '/'
                           : sign == '['  ? is_in_class(&pattern, c)
                           : sign == '\\' ? take_character(&pattern) == c
                                          : sign == c;
        self->steps += pattern - start - 1;
        if (!is_same)
            return FALSE;
    }
    if (*pattern == '*')
        return match_star(self, pattern, path, or_parent);
    return *path == '\0' || (or_parent && *path == '/');
}

/* Docker turns a pattern into a regular expression, and lets some of that syntax through. */
static gboolean
is_plain(const char *pattern)
{
    for (const char *at = pattern; *at != '\0'; at++) {
        if (*at == '[') {
            at += at[1] == '^' ? 2 : 1;
            gsize length = strcspn(at, "]\\[*?/");
            if (length == 0 || *(at += length) != ']')
                return FALSE;
        } else if (*at == '^' || (*at == '\\' && !g_ascii_ispunct(*++at) && *at != ' ')) {
            return FALSE;
        }
    }
    return strlen(pattern) < PATH_MAX;
}

/* Below the context's top, with no "." or ".."; empty for the top. */
static char *
clean(const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path + strspn(path, "/"), "/");
    return g_strdup(absolute + 1);
}

static char *
parse_rule(const char *text, gboolean is_exception)
{
    /* clean() would drop a ".." at the start, with which Docker's pattern matches nothing. */
    g_autofree char *pattern = clean(text);
    if (strstr(text, "..") != NULL || !is_plain(pattern))
        return g_strdup(is_exception ? "**" : "");
    /* At the start and with no other wildcard, it stands for a part of a name too. */
    if (g_str_has_prefix(pattern, "**") && pattern[2] != '/' && !strpbrk(pattern + 2, "*?[]\\"))
        return g_strconcat("**/", pattern + 1, NULL);
    return g_steal_pointer(&pattern);
}

static void
clear_rule(gpointer rule)
{
    g_free(((Rule *)rule)->pattern);
}

static void
read_rules(Context *self, const char *text)
{
    self->rules = g_array_new(FALSE, FALSE, sizeof(Rule));
    g_array_set_clear_func(self->rules, clear_rule);
    g_auto(GStrv) lines = g_strsplit_set(text, "\n", -1);
    for (GStrv line = lines; *line != NULL; line++) {
        if (**line == '#' || *g_strstrip(*line) == '\0')
            continue;
        Rule rule = {.is_exception = **line == '!'};
        rule.pattern = parse_rule(g_strchug(*line + rule.is_exception), rule.is_exception);
        self->has_exceptions |= rule.is_exception;
        g_array_append_val(self->rules, rule);
    }
}

/* As Docker's manual has it: the last rule that matches the path, or a folder above it, decides. */
static gboolean
is_hidden_by_last_rule(Context *self, const char *path)
{
    for (guint i = self->rules->len; i-- > 0 && ++self->steps < MAX_STEPS;) {
        const Rule *rule = &g_array_index(self->rules, Rule, i);
        if (match(self, rule->pattern, path, TRUE))
            return !rule->is_exception;
    }
    return FALSE;
}

/* As BuildKit walks: a rule holds for what is in a folder only if it changed the verdict on it. */
static gboolean
is_hidden_in_walk(Context *self, const char *path)
{
    g_autofree gboolean *holds = g_new0(gboolean, self->rules->len);
    gboolean is_hidden = FALSE;
    for (const char *end = path; *end != '\0' && self->steps < MAX_STEPS;) {
        end = strchrnul(end + 1, '/');
        g_autofree char *part = g_strndup(path, end - path);
        is_hidden = FALSE;
        self->steps += self->rules->len;
        for (guint i = 0; i < self->rules->len; i++) {
            const Rule *rule = &g_array_index(self->rules, Rule, i);
            if (!holds[i] && rule->is_exception == is_hidden)
                holds[i] = match(self, rule->pattern, part, FALSE);
            if (holds[i])
                is_hidden = !rule->is_exception;
        }
    }
    return is_hidden;
}

static gboolean
is_named(Context *self, const char *path)
{
    for (guint i = 0; self->sources != NULL && i < self->sources->len; i++) {
        if (self->steps >= MAX_STEPS || match(self, self->sources->pdata[i], path, TRUE))
            return TRUE;
    }
    return self->sources == NULL;
}

static gboolean
counts(const char *path, gconstpointer data)
{
    Context *self = (Context *)data;
    return (is_named(self, path) && (!is_hidden_by_last_rule(self, path) ||
                                     (self->has_exceptions && !is_hidden_in_walk(self, path)))) ||
           self->steps >= MAX_STEPS;
}

/* A link below a folder is copied as a link, but one on the way to a source is followed. */
static gboolean
passes_link(Context *self, const char *source, GStrv links)
{
    for (const char *end = source; *end != '\0' && *links != NULL;) {
        end = strchrnul(end + 1, '/');
        g_autofree char *way = g_strndup(source, end - source);
        for (GStrv link = links; *link != NULL; link++) {
            if (match(self, way, *link, FALSE) || self->steps >= MAX_STEPS)
                return TRUE;
        }
    }
    return FALSE;
}

static GPtrArray *
read_sources(Context *self, const char *const *sources, GStrv links)
{
    g_autoptr(GPtrArray) patterns = g_ptr_array_new_with_free_func(g_free);
    for (; *sources != NULL; sources++) {
        char *pattern = clean(*sources);
        g_ptr_array_add(patterns, pattern);
        if (*pattern == '\0' || strpbrk(*sources, "$\\") != NULL || strstr(pattern, "**") != NULL ||
            !is_plain(pattern) || passes_link(self, pattern, links))
            return NULL;
    }
    return g_steal_pointer(&patterns);
}

char *
ws_context_digest(WsFiles *files, const char *folder, const char *const *sources,
                  const char *ignored, GError **error)
{
    g_auto(GStrv) links = ws_files_list_links(files, folder, error);
    if (links == NULL)
        return NULL;
    g_auto(Context) self = {0};
    read_rules(&self, ignored);
    self.sources = read_sources(&self, sources, links);
    return ws_files_digest(files, folder, counts, &self, error);
}
