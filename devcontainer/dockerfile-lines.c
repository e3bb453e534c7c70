#include "devcontainer/dockerfile-lines.h"

#include <string.h>

#include "common/json.h"
#include "devcontainer/dockerfile-words.h"

#define SPACES " \t\v\f\r"

static void
instruction_free(gpointer data)
{
    g_autofree WsInstruction *instruction = data;
    g_free(instruction->keyword);
    g_strfreev(instruction->flags);
    g_free(instruction->rest);
}

void
ws_instructions_free(WsInstructions *self)
{
    g_free(self->syntax);
    g_ptr_array_unref(self->instructions);
    g_free(self);
}

static const char *
skip_spaces(const char *text)
{
    return text + strspn(text, SPACES);
}

static gboolean
read_directive(WsInstructions *self, const char *line)
{
    line = skip_spaces(line);
    if (*line != '#' || strchr(line, '=') == NULL)
        return FALSE;
    g_auto(GStrv) parts = g_strsplit(line + 1, "=", 2);
    const char *name = g_strstrip(parts[0]);
    const char *value = g_strstrip(parts[1]);
    if (g_ascii_strcasecmp(name, "syntax") == 0 && *value != '\0' && self->syntax == NULL)
        self->syntax = g_strndup(value, strcspn(value, SPACES));
    else if (g_ascii_strcasecmp(name, "escape") == 0 && strlen(value) == 1 && strchr("`\\", *value))
        self->escape = *value;
    else
        return g_ascii_strcasecmp(name, "check") == 0;
    return TRUE;
}

/* Takes the lines of one instruction from *@lines. It is empty at the end. */
static char *
join_lines(GStrv *lines, char escape)
{
    GString *joined = g_string_new(NULL);
    for (gboolean goes_on = TRUE; goes_on && **lines != NULL; ++*lines) {
        const char *line = g_strchomp(**lines);
        if (*line == '\0' || *skip_spaces(line) == '#')
            continue;
        gsize length = strlen(line);
        goes_on = line[length - 1] == escape && (length == 1 || line[length - 2] != escape);
        g_string_append_len(joined, line, (gssize)(length - goes_on));
    }
    return g_string_free(joined, FALSE);
}

static char *
take_keyword(const char **text)
{
    const char *start = skip_spaces(*text);
    gsize length = strcspn(start, SPACES);
    *text = skip_spaces(start + length);
    return g_ascii_strup(start, (gssize)length);
}

static WsInstruction *
parse_instruction(const char *text)
{
    WsInstruction *instruction = g_new0(WsInstruction, 1);
    instruction->keyword = take_keyword(&text);
    instruction->is_trigger = g_str_equal(instruction->keyword, "ONBUILD");
    if (instruction->is_trigger) {
        g_free(instruction->keyword);
        instruction->keyword = take_keyword(&text);
    }
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    while (g_str_has_prefix(text, "--")) {
        g_autofree char *word = ws_word_take(&text, '\\');
        g_autofree char *flag = ws_word_unquote(word, '\\');
        g_strv_builder_add(flags, flag);
    }
    instruction->flags = g_strv_builder_end(flags);
    instruction->rest = g_strdup(text);
    return instruction;
}

static GStrv
parse_json_list(const char *text)
{
    g_autoptr(json_object) array = *text == '[' ? ws_json_parse(text, strlen(text), NULL) : NULL;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (gsize i = 0; array != NULL && i < json_object_array_length(array); i++) {
        json_object *word = json_object_array_get_idx(array, i);
        if (!json_object_is_type(word, json_type_string))
            return NULL;
        g_strv_builder_add(words, json_object_get_string(word));
    }
    return array != NULL ? g_strv_builder_end(words) : NULL;
}

/* Skips the body of the here-document that @word starts, if it starts one. */
static void
skip_document(GStrv *lines, const char *word)
{
    word += strspn(word, "0123456789");
    if (!g_str_has_prefix(word, "<<") || strchr(word + 2, '<') != NULL)
        return;
    gboolean is_indented = word[2] == '-';
    g_autofree char *end = ws_word_unquote(word + 2 + is_indented, '\\');
    for (gboolean has_ended = *end == '\0'; !has_ended && **lines != NULL; ++*lines) {
        const char *line = **lines + (is_indented ? strspn(**lines, "\t") : 0);
        has_ended = g_str_has_prefix(line, end) &&
                    line[strlen(end) + strspn(line + strlen(end), "\r")] == '\0';
    }
}

static void
skip_documents(GStrv *lines, const WsInstruction *instruction)
{
    g_auto(GStrv) list = parse_json_list(instruction->rest);
    if (list != NULL ||
        !g_strv_contains((const char *[]){"ADD", "COPY", "RUN", NULL}, instruction->keyword))
        return;
    for (const char *text = instruction->rest; *text != '\0';) {
        g_autofree char *word = ws_word_take(&text, '\\');
        skip_document(lines, word);
    }
}

WsInstructions *
ws_instructions_parse(const char *text)
{
    WsInstructions *self = g_new(WsInstructions, 1);
    *self = (WsInstructions){NULL, '\\', 0, g_ptr_array_new_with_free_func(instruction_free)};
    g_auto(GStrv) all = g_strsplit_set(text, "\n", -1);
    GStrv lines = all;
    for (; *lines != NULL && read_directive(self, *lines); lines++)
        self->directive_count++;
    while (*lines != NULL) {
        g_autofree char *joined = join_lines(&lines, self->escape);
        WsInstruction *instruction = parse_instruction(joined);
        g_ptr_array_add(self->instructions, instruction);
        skip_documents(&lines, instruction);
    }
    return self;
}

const char *
ws_instruction_flag(const WsInstruction *instruction, const char *prefix)
{
    for (GStrv flag = instruction->flags; *flag != NULL; flag++) {
        if (g_str_has_prefix(*flag, prefix))
            return *flag + strlen(prefix);
    }
    return NULL;
}

GStrv
ws_instruction_list(const WsInstruction *instruction)
{
    GStrv list = parse_json_list(instruction->rest);
    if (list != NULL)
        return list;
    g_auto(GStrv) parts = g_strsplit_set(instruction->rest, SPACES, -1);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (GStrv part = parts; *part != NULL; part++) {
        if (**part != '\0')
            g_strv_builder_add(words, *part);
    }
    return g_strv_builder_end(words);
}
