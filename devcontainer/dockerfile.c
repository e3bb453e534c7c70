#include "devcontainer/dockerfile.h"

#include <string.h>

#include "common/error.h"
#include "devcontainer/context.h"
#include "devcontainer/dockerfile-stages.h"
#include "devcontainer/encoding.h"

#define MAX_IMAGES 100
#define MAX_CONTEXTS 100
#define UTF8_BOM "\xef\xbb\xbf"

/* The value of the option at *@word if it is @name, in either spelling; *@word is then its last. */
static const char *
take_option(GStrv *word, const char *name)
{
    const char *rest = g_str_has_prefix(**word, name) ? **word + strlen(name) : "?";
    if (*rest == '=')
        return rest + 1;
    return *rest == '\0' && (*word)[1] != NULL ? *++*word : NULL;
}

static void
add_pair(GHashTable *table, const char *pair, char *(*spell)(const char *name))
{
    g_auto(GStrv) parts = g_strsplit(pair, "=", 2);
    if (parts[0] != NULL && parts[1] != NULL)
        g_hash_table_insert(table, spell(parts[0]), g_strdup(parts[1]));
}

static WsStageNeeds
find_needs(const WsInstructions *instructions, const WsBuild *build)
{
    g_autoptr(GHashTable) args = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) contexts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    const char *target = build->target;
    for (GStrv arg = build->args; *arg != NULL; arg++)
        add_pair(args, *arg, g_strdup);
    for (GStrv word = build->options; *word != NULL; word++) {
        const char *value = NULL;
        if ((value = take_option(&word, "--build-arg")) != NULL)
            add_pair(args, value, g_strdup);
        else if ((value = take_option(&word, "--build-context")) != NULL)
            add_pair(contexts, value, ws_context_name);
        else if ((value = take_option(&word, "--target")) != NULL)
            target = value;
    }
    WsStageRequest request = {g_strcmp0(target, "") != 0 ? target : NULL, args, contexts};
    return ws_stages_find_needs(instructions, &request);
}

/* @bytes as Docker reads them, with no BOM; NULL if they have a NUL. */
static char *
copy_raw_text(GBytes *bytes)
{
    gsize size = g_bytes_get_size(bytes);
    g_autofree char *text = g_strndup(size > 0 ? g_bytes_get_data(bytes, NULL) : "", size);
    return strlen(text) == size
               ? g_strdup(text + (g_str_has_prefix(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0))
               : NULL;
}

/* Docker has nothing against a comment in Latin-1. */
static char *
read_text(WsFiles *files, const WsBuild *build, GError **error)
{
    if (build->dockerfile == NULL)
        return g_strdup(build->dockerfile_text);
    g_autoptr(GBytes) bytes = ws_files_read(files, build->dockerfile, error);
    if (bytes == NULL) {
        g_prefix_error(error, "cannot read the Dockerfile: ");
        return NULL;
    }
    char *text = copy_raw_text(bytes);
    return text != NULL ? text : ws_decode_text_file(build->dockerfile, bytes, error);
}

WsDockerfile *
ws_dockerfile_read(WsFiles *files, const WsBuild *build, GError **error)
{
    char *text = read_text(files, build, error);
    if (text == NULL)
        return NULL;
    g_autoptr(WsInstructions) instructions = ws_instructions_parse(text);
    WsStageNeeds needs = find_needs(instructions, build);
    g_autoptr(WsDockerfile) self = g_new(WsDockerfile, 1);
    *self = (WsDockerfile){text, g_strdup(instructions->syntax), needs.images, needs.sources,
                           needs.contexts};
    if (g_strv_length(self->images) > MAX_IMAGES || g_strv_length(self->contexts) > MAX_CONTEXTS)
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "the Dockerfile uses more than %d images or %d build contexts",
                            MAX_IMAGES, MAX_CONTEXTS);
    return g_steal_pointer(&self);
}

void
ws_dockerfile_free(WsDockerfile *dockerfile)
{
    g_free(dockerfile->text);
    g_free(dockerfile->syntax);
    g_strfreev(dockerfile->images);
    g_strfreev(dockerfile->sources);
    g_strfreev(dockerfile->contexts);
    g_free(dockerfile);
}

/* A comment ends the directives, so the one that still matters goes first. */
char *
ws_dockerfile_without_syntax(const WsDockerfile *dockerfile)
{
    g_autoptr(WsInstructions) instructions = ws_instructions_parse(dockerfile->text);
    GString *text = g_string_new(NULL);
    const char *rest = dockerfile->text;
    for (guint i = 0; instructions->syntax != NULL && i < instructions->directive_count; i++) {
        g_string_append(text, i == 0 && instructions->escape == '`' ? "# escape=`\n" : "#\n");
        rest = strchrnul(rest, '\n');
        rest += *rest != '\0';
    }
    return g_string_free(g_string_append(text, rest), FALSE);
}

gboolean
ws_dockerfile_needs_frontend(const WsDockerfile *dockerfile)
{
    static const char built_in[] =
        "^(docker\\.io/)?docker/dockerfile(:(latest|1(\\.[0-7](\\.\\d+)?)?))?$";
    if (dockerfile->syntax == NULL ||
        !g_regex_match_simple(built_in, dockerfile->syntax, G_REGEX_RAW, 0))
        return dockerfile->syntax != NULL;
    g_autoptr(GRegex) later = g_regex_new(
        "^--(parents|exclude|unpack|chmod=[^0-7]|mount=(.*,)?env=)", G_REGEX_RAW, 0, NULL);
    g_autoptr(WsInstructions) file = ws_instructions_parse(dockerfile->text);
    for (guint i = 0; i < file->instructions->len; i++) {
        const WsInstruction *each = file->instructions->pdata[i];
        for (GStrv flag = each->flags; *flag != NULL; flag++) {
            if (g_regex_match(later, *flag, 0, NULL))
                return TRUE;
        }
    }
    return FALSE;
}

static gboolean
has_own_language(const WsDockerfile *dockerfile)
{
    return dockerfile->syntax != NULL &&
           !g_regex_match_simple("(^|/)docker/dockerfile(-upstream)?($|[:@])", dockerfile->syntax,
                                 G_REGEX_RAW, 0);
}

char *
ws_dockerfile_read_ignored(WsFiles *files, const WsBuild *build, GError **error)
{
    g_autofree char *own =
        build->dockerfile != NULL ? g_strconcat(build->dockerfile, ".dockerignore", NULL) : NULL;
    g_autofree char *common = g_build_filename(build->context, ".dockerignore", NULL);
    const char *path = own != NULL && ws_files_has(files, own) ? own : common;
    if (!ws_files_has(files, path))
        return g_strdup("");
    g_autoptr(GBytes) bytes = ws_files_read(files, path, error);
    char *text = bytes != NULL ? copy_raw_text(bytes) : NULL;
    return text != NULL || bytes == NULL ? text : ws_decode_text_file(path, bytes, error);
}

static void
add_text(GChecksum *sum, const char *text)
{
    text = text != NULL ? text : "";
    g_checksum_update(sum, (const guchar *)text, (gssize)strlen(text) + 1);
}

static void
add_texts(GChecksum *sum, GStrv texts)
{
    guint32 count = g_strv_length(texts);
    g_checksum_update(sum, (const guchar *)&count, sizeof count);
    for (; *texts != NULL; texts++)
        add_text(sum, *texts);
}

/* What is not plainly a folder of the source may be anywhere in it. */
static gboolean
add_other_context(GChecksum *sum, WsFiles *files, const char *value, GError **error)
{
    if (g_regex_match_simple("^(https?://|git://|git@|ssh://)", value, G_REGEX_RAW, 0))
        return TRUE;
    g_autofree char *digest = ws_files_digest(files, value, NULL, NULL, NULL);
    if (digest == NULL)
        digest = ws_files_digest(files, ".", NULL, NULL, error);
    add_text(sum, digest);
    return digest != NULL;
}

static gboolean
names_another_dockerfile(const WsBuild *build)
{
    for (GStrv word = build->options; *word != NULL; word++) {
        if (g_str_has_prefix(*word, "-f") || g_str_has_prefix(*word, "--file"))
            return TRUE;
    }
    return FALSE;
}

char *
ws_dockerfile_digest(const WsDockerfile *dockerfile, WsFiles *files, const WsBuild *build,
                     gboolean reads_all, GError **error)
{
    const char *const *sources = reads_all || has_own_language(dockerfile)
                                     ? (const char *[]){".", NULL}
                                     : (const char *const *)dockerfile->sources;
    g_autofree char *ignored = ws_dockerfile_read_ignored(files, build, error);
    g_autofree char *context =
        ignored == NULL ? NULL : ws_context_digest(files, build->context, sources, ignored, error);
    if (context == NULL) {
        g_prefix_error(error, "cannot read the build's context: ");
        return NULL;
    }

    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    add_text(sum, dockerfile->text);
    add_text(sum, build->target);
    add_texts(sum, build->args);
    add_texts(sum, build->options);
    add_text(sum, context);
    /* A rule that was in doubt hid nothing from the digest, but does from the build. */
    add_text(sum, *sources != NULL ? ignored : NULL);
    for (GStrv value = dockerfile->contexts; *value != NULL; value++) {
        if (!add_other_context(sum, files, *value, error))
            return NULL;
    }
    if (names_another_dockerfile(build) && !add_other_context(sum, files, ".", error))
        return NULL;
    return g_strdup(g_checksum_get_string(sum));
}
