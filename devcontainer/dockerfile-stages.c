#include "devcontainer/dockerfile-stages.h"

#include <string.h>

#include "devcontainer/dockerfile-words.h"
#include "devcontainer/names.h"

#if defined(__aarch64__)
#define ARCHITECTURE "arm64"
#else
#define ARCHITECTURE "amd64"
#endif
#define IMAGE_SCHEME "docker-image://"

typedef struct Stage Stage;
struct Stage {
    char *name;  /* in lower case; or NULL */
    char *image; /* what FROM names; NULL if that is unknown, or for another platform */
    Stage *base; /* if that is an earlier stage */
    guint first; /* the index of the instruction after FROM */
    gboolean is_needed;
    gboolean is_triggered;
};

typedef struct {
    GHashTable *seen;
    GStrvBuilder *items;
} List;

typedef struct {
    const WsInstructions *file;
    const WsStageRequest *request;
    WsWordScope scope;
    GPtrArray *stages;
    GHashTable *by_name;
    GQueue pending; /* of stages */
    List images, sources, contexts;
} Tracer;

static List
list_new(void)
{
    return (List){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                  g_strv_builder_new()};
}

static void
list_add(List *list, const char *item)
{
    if (g_hash_table_add(list->seen, g_strdup(item)))
        g_strv_builder_add(list->items, item);
}

static GStrv
list_end(List *list)
{
    g_autoptr(GStrvBuilder) items = list->items;
    g_hash_table_unref(list->seen);
    return g_strv_builder_end(items);
}

static void
stage_free(gpointer data)
{
    g_autofree Stage *stage = data;
    g_free(stage->name);
    g_free(stage->image);
}

static const char *
skip_prefix(const char *text, const char *prefix)
{
    return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : text;
}

char *
ws_context_name(const char *name)
{
    name = skip_prefix(skip_prefix(name, "docker.io/"), "library/");
    return g_strndup(name,
                     strlen(name) - (g_str_has_suffix(name, ":latest") ? strlen(":latest") : 0));
}

/* A build argument of the same name wins over @value, which is taken. */
static void
declare(Tracer *self, const char *name, char *value)
{
    const char *given = g_hash_table_lookup(self->request->args, name);
    if (given != NULL)
        g_free(value);
    g_hash_table_insert(self->scope.values, g_strdup(name), given ? g_strdup(given) : value);
}

static void
declare_platforms(Tracer *self)
{
    static const char *const parts[][2] = {
        {"PLATFORM", "linux/" ARCHITECTURE},
        {"OS", "linux"},
        {"ARCH", ARCHITECTURE},
        {"VARIANT", ""},
    };
    for (gsize i = 0; i < 2 * G_N_ELEMENTS(parts); i++) {
        g_autofree char *name = g_strconcat(i % 2 ? "BUILD" : "TARGET", parts[i / 2][0], NULL);
        declare(self, name, g_strdup(parts[i / 2][1]));
    }
}

static void
declare_arguments(Tracer *self, const char *text)
{
    while (*text != '\0') {
        g_autofree char *word = ws_word_take(&text, self->file->escape);
        g_auto(GStrv) parts = g_strsplit(word, "=", 2);
        if (parts[1] != NULL)
            declare(self, parts[0], ws_word_expand(&self->scope, parts[1]));
        else if (g_hash_table_contains(self->request->args, word))
            declare(self, word, NULL);
    }
}

static Stage *
find_stage(const Tracer *self, const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    return g_hash_table_lookup(self->by_name, lower);
}

static gboolean
is_for_this_platform(Tracer *self, const WsInstruction *from)
{
    const char *flag = ws_instruction_flag(from, "--platform=");
    g_autofree char *platform = flag != NULL ? ws_word_expand(&self->scope, flag) : NULL;
    const char *architecture = platform != NULL ? skip_prefix(platform, "linux/") : "";
    return *architecture == '\0' || g_str_equal(architecture, "linux") ||
           g_str_has_prefix(architecture, ARCHITECTURE) ||
           g_str_equal(architecture, g_str_equal(ARCHITECTURE, "amd64") ? "x86_64" : "aarch64");
}

static void
add_stage(Tracer *self, guint index)
{
    const WsInstruction *from = self->file->instructions->pdata[index];
    g_auto(GStrv) words = ws_instruction_list(from);
    Stage *stage = g_new0(Stage, 1);
    stage->first = index + 1;
    stage->image = *words != NULL ? ws_word_expand(&self->scope, *words) : NULL;
    stage->base = stage->image != NULL ? find_stage(self, stage->image) : NULL;
    if (!is_for_this_platform(self, from))
        g_clear_pointer(&stage->image, g_free);
    if (g_strv_length(words) == 3 && g_ascii_strcasecmp(words[1], "AS") == 0) {
        stage->name = g_ascii_strdown(words[2], -1);
        g_hash_table_insert(self->by_name, stage->name, stage);
    }
    g_ptr_array_add(self->stages, stage);
}

static void
need_image(Tracer *self, const char *name)
{
    if (!g_str_equal(name, "scratch") && ws_is_registry_image(name))
        list_add(&self->images, name);
}

/* Whether a --build-context takes the place of @name. */
static gboolean
need_context(Tracer *self, const char *name)
{
    g_autofree char *key = ws_context_name(name);
    const char *value = g_hash_table_lookup(self->request->contexts, key);
    if (value != NULL && g_str_has_prefix(value, IMAGE_SCHEME))
        need_image(self, value + strlen(IMAGE_SCHEME));
    else if (value != NULL)
        list_add(&self->contexts, value);
    return value != NULL;
}

static void
need_stage(Tracer *self, Stage *stage)
{
    if (!stage->is_needed && (stage->name == NULL || !need_context(self, stage->name)))
        g_queue_push_tail(&self->pending, stage);
    stage->is_needed = TRUE;
}

static void
need_origin(Tracer *self, const char *name)
{
    guint64 index = 0;
    Stage *stage = find_stage(self, name);
    if (g_ascii_string_to_unsigned(name, 10, 0, G_MAXUINT64, &index, NULL)) {
        if (index < self->stages->len)
            need_stage(self, self->stages->pdata[index]);
    } else if (stage != NULL) {
        need_stage(self, stage);
    } else if (!need_context(self, name)) {
        need_image(self, name);
    }
}

static gboolean
is_remote(const char *source)
{
    return g_str_has_prefix(source, "http://") || g_str_has_prefix(source, "https://") ||
           g_str_has_prefix(source, "git://") || g_str_has_prefix(source, "git@");
}

static void
trace_copy(Tracer *self, const WsInstruction *copy)
{
    const char *from = ws_instruction_flag(copy, "--from=");
    if (from != NULL && *from != '\0') {
        need_origin(self, from);
        return;
    }
    g_auto(GStrv) words = ws_instruction_list(copy);
    for (GStrv word = words; word[0] != NULL && word[1] != NULL; word++) {
        g_autofree char *source = ws_word_unquote(*word, self->file->escape);
        if (!g_str_has_prefix(*word, "<<") && !is_remote(source))
            list_add(&self->sources, source);
    }
}

static void
trace_mount(Tracer *self, const char *options)
{
    const char *type = "bind";
    const char *source = ".";
    const char *from = "";
    g_auto(GStrv) fields = g_strsplit_set(options, ",", -1);
    for (GStrv field = fields; *field != NULL; field++) {
        char *value = strchr(*field, '=');
        if (value == NULL)
            continue;
        *value++ = '\0';
        if (g_ascii_strcasecmp(*field, "type") == 0)
            type = value;
        else if (g_ascii_strcasecmp(*field, "from") == 0)
            from = value;
        else if (g_ascii_strcasecmp(*field, "source") == 0 || !g_ascii_strcasecmp(*field, "src"))
            source = value;
    }
    if (*from != '\0')
        need_origin(self, from);
    else if (g_ascii_strcasecmp(type, "bind") == 0 || strchr(type, '$') != NULL)
        list_add(&self->sources, strpbrk(options, "\"'") != NULL ? "." : source);
}

/* Either the stage's own instructions, or those that it leaves for a stage that is based on it. */
static void
trace_instructions(Tracer *self, const Stage *stage, gboolean are_triggers)
{
    for (guint i = stage->first; i < self->file->instructions->len; i++) {
        const WsInstruction *each = self->file->instructions->pdata[i];
        if (g_str_equal(each->keyword, "FROM"))
            return;
        if (each->is_trigger != are_triggers)
            continue;
        if (g_str_equal(each->keyword, "COPY") || g_str_equal(each->keyword, "ADD"))
            trace_copy(self, each);
        for (GStrv flag = each->flags; *flag != NULL; flag++) {
            if (g_str_has_prefix(*flag, "--mount="))
                trace_mount(self, *flag + strlen("--mount="));
        }
    }
}

static void
trace_stage(Tracer *self, const Stage *stage)
{
    if (stage->base != NULL) {
        need_stage(self, stage->base);
        if (!stage->base->is_triggered)
            trace_instructions(self, stage->base, TRUE);
        stage->base->is_triggered = TRUE;
    } else if (stage->image != NULL && !need_context(self, stage->image)) {
        need_image(self, stage->image);
    }
    trace_instructions(self, stage, FALSE);
}

WsStageNeeds
ws_stages_find_needs(const WsInstructions *file, const WsStageRequest *request)
{
    g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GPtrArray) stages = g_ptr_array_new_with_free_func(stage_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    Tracer self = {file,       request,    {values, file->escape, 0},
                   stages,     by_name,    G_QUEUE_INIT,
                   list_new(), list_new(), list_new()};
    declare_platforms(&self);
    for (guint i = 0; i < file->instructions->len; i++) {
        const WsInstruction *each = file->instructions->pdata[i];
        if (g_str_equal(each->keyword, "FROM"))
            add_stage(&self, i);
        else if (stages->len == 0 && g_str_equal(each->keyword, "ARG"))
            declare_arguments(&self, each->rest);
    }

    Stage *last = stages->len > 0 ? stages->pdata[stages->len - 1] : NULL;
    Stage *target = request->target != NULL ? find_stage(&self, request->target) : last;
    if (target != NULL)
        need_stage(&self, target);
    while (!g_queue_is_empty(&self.pending))
        trace_stage(&self, g_queue_pop_head(&self.pending));
    return (WsStageNeeds){list_end(&self.images), list_end(&self.sources),
                          list_end(&self.contexts)};
}
