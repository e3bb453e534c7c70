#include "devcontainer/feature-options.h"

#include <string.h>

#include "devcontainer/environment.h"

/* "installZsh" becomes INSTALLZSH, and "3d-mode" _D_MODE. */
static char *
variable_name(const char *option, gsize length)
{
    GString *name = g_string_new(NULL);
    for (const char *c = option; c < option + length; c = g_utf8_next_char(c))
        g_string_append_c(name, g_ascii_isalnum(*c) ? g_ascii_toupper(*c) : '_');
    gsize leading = strspn(name->str, "0123456789_");
    if (leading > 0 || name->len == 0)
        g_string_prepend_c(g_string_erase(name, 0, (gssize)leading), '_');
    return g_string_free(name, FALSE);
}

static char *
format_line(const char *option, gsize length, const char *value)
{
    g_autofree char *name = variable_name(option, length);
    GString *line = g_string_append(g_string_new(name), "=\"");
    for (const char *c = value; *c != '\0'; c++) {
        if (*c == '\\' && c[1] != '\0')
            g_string_append_c(line, *c++);
        else if (strchr("\"`\\", *c) != NULL)
            g_string_append_c(line, '\\');
        g_string_append_c(line, *c);
    }
    return g_string_free(g_string_append(line, "\"\n"), FALSE);
}

char *
ws_feature_options_format(const WsFeature *feature, const char *const *given)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    for (guint i = 0; i < feature->options->len; i++) {
        const WsFeatureOption *option = feature->options->pdata[i];
        if (option->fallback != NULL)
            g_ptr_array_add(lines,
                            format_line(option->name, strlen(option->name), option->fallback));
    }
    for (; *given != NULL; given++) {
        gsize length = strcspn(*given, "=");
        g_ptr_array_add(lines, format_line(*given, length, *given + length + 1));
    }
    g_auto(GStrv) last_of_each = NULL;
    ws_env_overlay(&last_of_each, (const char *const *)lines->pdata);
    return g_strjoinv("", last_of_each);
}

/* Names that give the same variable are the same option. */
static GHashTable *
index_options(const WsFeature *feature)
{
    GHashTable *index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < feature->options->len; i++) {
        WsFeatureOption *option = feature->options->pdata[i];
        g_hash_table_insert(index, variable_name(option->name, strlen(option->name)), option);
    }
    return index;
}

GStrv
ws_feature_options_check(const WsFeature *feature, const char *const *given)
{
    g_autoptr(GHashTable) declared = index_options(feature);
    GPtrArray *doubts = g_ptr_array_new();
    for (; *given != NULL; given++) {
        int length = (int)strcspn(*given, "=");
        const char *value = *given + length + 1;
        g_autofree char *variable = variable_name(*given, length);
        const WsFeatureOption *option = g_hash_table_lookup(declared, variable);

        /* "latest" is how older configs say that they have no options. */
        if (option == NULL && !g_str_equal(*given, "version=latest")) {
            g_ptr_array_add(doubts, g_strdup_printf("has no option \"%.*s\"", length, *given));
        } else if (option != NULL && option->choices != NULL &&
                   !g_strv_contains((const char *const *)option->choices, value)) {
            g_autofree char *choices = g_strjoinv(", ", option->choices);
            g_ptr_array_add(doubts, g_strdup_printf("takes one of %.200s as \"%s\", not \"%.100s\"",
                                                    choices, option->name, value));
        }
    }
    g_ptr_array_add(doubts, NULL);
    return (GStrv)g_ptr_array_free(doubts, FALSE);
}
