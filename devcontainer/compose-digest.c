/* ws_compose_query_digest(). Three keys make Compose read another file. Where they are written
 * plainly, each word under them is tried as a path from each folder that Compose may work in. */
#include <string.h>

#include "common/error.h"
#include "devcontainer/compose-query.h"
#include "devcontainer/names.h"

#define MAX_WORDS 100
#define MAX_FOLDERS 20

#define READING_KEY "(?:include|extends|env_file)"
#define WORD "[\"']?[\\w.@+][\\w./@+-]*[\"']?"
#define VALUE "(?:" WORD "|\\[ *" WORD "(?: *, *" WORD ")*+ *\\])"
#define LINE_END "(?: +#.*| *)$"

/* A line that starts such a key's value, and one that goes on with it. */
#define OPENING "^ *" READING_KEY ":(?: +" VALUE ")?" LINE_END
#define INNER_KEY "(?:- +)?(?:path|file|service|required|env_file):"
#define MEMBER INNER_KEY "(?: +" VALUE ")?"
#define SEQUEL "^ *(?:- +" VALUE "|" MEMBER ")" LINE_END

/* What could hide one: another form, an escape, a key in ?-form or by alias, or a setting. */
#define DOUBTFUL                                                                                   \
    READING_KEY "[\"']?\\s*:|\\\\[xuU]|^\\s*\\?\\s|\\*\\S+\\s+:|COMPOSE_(?:FILE|ENV_FILES)"

static const char *const default_files[] = {
    "compose.yaml",
    "compose.yml",
    "docker-compose.yaml",
    "docker-compose.yml",
    "compose.override.yaml",
    "compose.override.yml",
    "docker-compose.override.yaml",
    "docker-compose.override.yml",
    NULL,
};

typedef struct {
    WsFiles *files;
    const char *source_folder;
    GChecksum *sum;
    GPtrArray *words;
    GPtrArray *folders;
    GHashTable *tried; /* paths */
    gboolean is_in_doubt;
} Search;

static gboolean
matches(const char *pattern, const char *line)
{
    return g_regex_match_simple(pattern, line, G_REGEX_RAW, 0);
}

static void
add_to_sum(GChecksum *sum, const char *text)
{
    g_checksum_update(sum, (const guchar *)text, (gssize)strlen(text) + 1);
}

static void
add_once(Search *search, GPtrArray *list, const char *text, guint limit)
{
    if (*text == '\0' || g_ptr_array_find_with_equal_func(list, text, g_str_equal, NULL))
        return;
    search->is_in_doubt |= list->len == limit;
    if (!search->is_in_doubt)
        g_ptr_array_add(list, g_strdup(text));
}

static void
take_words(Search *search, char *line)
{
    line[strcspn(line, "#")] = '\0';
    g_auto(GStrv) words = g_strsplit_set(line, " \"',[]", -1);
    for (GStrv word = words; *word != NULL; word++) {
        if (!g_str_has_suffix(*word, ":") && !g_str_equal(*word, "-"))
            add_once(search, search->words, *word, MAX_WORDS);
    }
}

static void
scan(Search *search, const char *text)
{
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    gssize key_indent = -1; /* of the key whose value the lines are in */
    for (GStrv line = lines; *line != NULL && !search->is_in_doubt; line++) {
        gssize indent = (gssize)strspn(*line, " ");
        char first = (*line)[indent];
        if (first == '\0' || first == '#')
            continue;
        if (indent < key_indent || (indent == key_indent && first != '-'))
            key_indent = -1;

        if (key_indent >= 0)
            search->is_in_doubt = !matches(SEQUEL, *line);
        else if (matches(OPENING, *line))
            key_indent = indent;
        else
            search->is_in_doubt = matches(DOUBTFUL, *line);
        if (key_indent >= 0 && !matches("^[ -]*(?:service|required):", *line))
            take_words(search, *line);
    }
}

/* Gives whether there was a file that had not been seen. */
static gboolean
try_path(Search *search, const char *folder, const char *word)
{
    /* Outside the source, a builder has only what every builder has. */
    g_autofree char *full = g_build_filename(search->source_folder, folder, word, NULL);
    g_autofree char *normal = ws_normal_path(full);
    const char *path = normal != NULL ? ws_path_below(normal, search->source_folder) : NULL;
    if (path == NULL || *path == '\0' || !g_hash_table_add(search->tried, g_strdup(path)) ||
        !ws_files_has(search->files, path))
        return FALSE;

    g_autofree char *text = ws_files_read_text(search->files, path, NULL);
    if (text == NULL) {
        search->is_in_doubt = TRUE;
        return FALSE;
    }
    add_to_sum(search->sum, path);
    g_autofree char *parent = g_path_get_dirname(path);
    add_to_sum(search->sum, text);
    add_once(search, search->folders, parent, MAX_FOLDERS);
    scan(search, text);
    return TRUE;
}

static void
follow(Search *search, const char *const *starts)
{
    add_once(search, search->words, ".env", MAX_WORDS);
    add_once(search, search->folders, ".", MAX_FOLDERS);
    for (; *starts != NULL; starts++)
        try_path(search, ".", *starts);
    for (gboolean has_grown = TRUE; has_grown && !search->is_in_doubt;) {
        has_grown = FALSE;
        for (guint i = 0; i < search->folders->len; i++) {
            for (guint k = 0; k < search->words->len; k++)
                has_grown |= try_path(search, search->folders->pdata[i], search->words->pdata[k]);
        }
    }
}

char *
ws_compose_query_digest(const WsComposeQuery *query, WsFiles *files, const char *source_folder,
                        GError **error)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Search search = {files, source_folder, sum, words, folders, tried, FALSE};
    add_to_sum(sum, source_folder);
    add_to_sum(sum, query->input);
    for (GStrv word = query->arguments; *word != NULL; word++)
        add_to_sum(sum, *word);
    add_to_sum(sum, "");
    for (GStrv entry = query->env; *entry != NULL; entry++) {
        add_to_sum(sum, *entry);
        search.is_in_doubt |= g_str_has_prefix(*entry, "COMPOSE_ENV_FILES=");
    }
    add_to_sum(sum, "");

    follow(&search, *query->files != NULL ? (const char *const *)query->files : default_files);
    if (search.is_in_doubt) {
        g_autofree char *all = ws_files_digest(files, ".", NULL, NULL, error);
        if (all == NULL)
            return NULL;
        add_to_sum(sum, all);
    }
    return g_strdup(g_checksum_get_string(sum));
}
