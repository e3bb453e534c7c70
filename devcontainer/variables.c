#include "devcontainer/variables.h"

#include <string.h>

#include "devcontainer/lists.h"

#define SECRET_KIND "workspacedSecret"
#define ID_LENGTH 52
#define ID_BITS_PER_DIGIT 5

/* ${KIND:NAME:FALLBACK}, where the fallback may hold colons. */
typedef struct {
    const char *kind;
    const char *name;
    const char *fallback; /* NULL if there is none */
    GString *scratch;     /* for a value that is made up */
} Reference;

/* Gives the value, or NULL to leave the reference as it is. */
typedef const char *Resolver(WsExpansion *expansion, const Reference *reference,
                             gconstpointer data);

static const char *
resolve(WsExpansion *expansion, char *inside, GString *scratch, Resolver *resolver,
        gconstpointer data)
{
    Reference reference = {.kind = strsep(&inside, ":"), .scratch = scratch};
    reference.name = inside == NULL ? "" : strsep(&inside, ":");
    reference.fallback = inside;

    const char *value = expansion->overflowed ? NULL : resolver(expansion, &reference, data);
    if (value == NULL)
        return NULL;
    expansion->added += strlen(value);
    expansion->overflowed = expansion->added > (gsize)WS_EXPANSION_MAX_MIB << 20;
    return expansion->overflowed ? NULL : value;
}

static char *
expand(WsExpansion *expansion, const char *text, Resolver *resolver, gconstpointer data)
{
    GString *out = g_string_new(NULL);
    g_autoptr(GString) scratch = g_string_new(NULL);
    for (const char *start, *end; (start = strstr(text, "${")) && (end = strchr(start, '}'));) {
        g_autofree char *inside = g_strndup(start + 2, end - start - 2);
        const char *value = resolve(expansion, inside, scratch, resolver, data);
        g_string_append_len(out, text, (value == NULL ? end + 1 : start) - text);
        g_string_append(out, value == NULL ? "" : value);
        text = end + 1;
    }
    return g_string_free(g_string_append(out, text), FALSE);
}

static const char *
or_fallback(const char *value, const Reference *reference)
{
    return value != NULL ? value : reference->fallback != NULL ? reference->fallback : "";
}

static const char *
resolve_local_env(WsExpansion *expansion, const Reference *reference, const WsPlan *plan)
{
    const char *name = reference->name;
    const char *value = g_environ_getenv(plan->local_env, name);
    /* ${localEnv:HOME}${localEnv:USERPROFILE} relies on the second being set only on Windows. */
    if (value != NULL || g_str_equal(name, "USERPROFILE"))
        return or_fallback(value, reference);
    if (expansion->keeps_secrets && ws_list_has((const char *const *)plan->secrets, name)) {
        g_string_printf(reference->scratch, "${" SECRET_KIND ":%s}", name);
        return reference->scratch->str;
    }
    if (expansion->withheld != NULL)
        g_ptr_array_add(expansion->withheld, g_strdup(name));
    expansion->has_gap |= reference->fallback == NULL;
    return or_fallback(NULL, reference);
}

static const char *
resolve_local(WsExpansion *expansion, const Reference *reference, gconstpointer data)
{
    const WsPlan *plan = data;
    const char *kind = reference->kind;
    gboolean is_local_env = g_str_equal(kind, "localEnv") || g_str_equal(kind, "env");
    if ((is_local_env || g_str_equal(kind, "containerEnv")) && *reference->name == '\0') {
        expansion->nameless = TRUE;
        return NULL;
    }

    if (is_local_env)
        return resolve_local_env(expansion, reference, plan);
    if (g_str_equal(kind, "localWorkspaceFolder"))
        return plan->local_folder;
    if (g_str_equal(kind, "localWorkspaceFolderBasename"))
        return plan->folder_name;
    if (g_str_equal(kind, "containerWorkspaceFolder")) {
        g_string_assign(reference->scratch, plan->workspace_folder);
        return g_string_append(reference->scratch, plan->folder_has_slash ? "/" : "")->str;
    }
    if (g_str_equal(kind, "containerWorkspaceFolderBasename"))
        return strrchr(plan->workspace_folder, '/') + 1;
    if (g_str_equal(kind, "devcontainerId"))
        return plan->id;
    return NULL;
}

char *
ws_expand_local(WsExpansion *expansion, const char *text, const WsPlan *plan)
{
    return expand(expansion, text, resolve_local, plan);
}

static const char *
resolve_container(WsExpansion *expansion, const Reference *reference, gconstpointer env)
{
    return g_str_equal(reference->kind, "containerEnv")
               ? or_fallback(g_environ_getenv((GStrv)env, reference->name), reference)
               : NULL;
}

char *
ws_expand_container(WsExpansion *expansion, const char *text, GStrv env)
{
    return expand(expansion, text, resolve_container, env);
}

static const char *
resolve_secret(WsExpansion *expansion, const Reference *reference, gconstpointer placeholders)
{
    return g_str_equal(reference->kind, SECRET_KIND)
               ? or_fallback(g_environ_getenv((GStrv)placeholders, reference->name), reference)
               : NULL;
}

void
ws_plan_fill_secrets(GStrv words, const char *const *placeholders)
{
    WsExpansion expansion = {0};
    for (; *words != NULL; words++) {
        g_autofree char *marked = *words;
        *words = expand(&expansion, marked, resolve_secret, placeholders);
    }
}

/* @number is big-endian. */
static char *
to_base_32(const guint8 *number, gsize size)
{
    guint8 digits[ID_LENGTH] = {0};
    for (gsize bit = 0; bit < size * 8; bit++) {
        guint value = (number[size - 1 - bit / 8] >> (bit % 8)) & 1;
        digits[ID_LENGTH - 1 - bit / ID_BITS_PER_DIGIT] |= value << (bit % ID_BITS_PER_DIGIT);
    }
    char *text = g_malloc0(ID_LENGTH + 1);
    for (gsize i = 0; i < ID_LENGTH; i++)
        text[i] = "0123456789abcdefghijklmnopqrstuv"[digits[i]];
    return text;
}

char *
ws_devcontainer_id(const char *local_folder, const char *config_path)
{
    g_autofree char *config_file = g_path_is_absolute(config_path)
                                       ? g_strdup(config_path)
                                       : g_build_filename(local_folder, config_path, NULL);
    g_autoptr(json_object) labels = json_object_new_object();
    ws_json_set_string(labels, "devcontainer.config_file", config_file);
    ws_json_set_string(labels, "devcontainer.local_folder", local_folder);
    g_autofree char *text = ws_json_format(labels, FALSE);

    guint8 digest[32];
    gsize size = sizeof digest;
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)text, -1);
    g_checksum_get_digest(checksum, digest, &size);
    return to_base_32(digest, size);
}
