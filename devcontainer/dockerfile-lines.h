/* A Dockerfile's text as BuildKit divides it: directives, then instructions. Comments and the
 * bodies of here-documents are dropped. Nothing is an error. */
#pragma once
#include <glib.h>

typedef struct {
    char *keyword;       /* in upper case */
    gboolean is_trigger; /* it came after ONBUILD */
    GStrv flags;         /* the first words that start with "--", unquoted */
    char *rest;
} WsInstruction;

typedef struct {
    char *syntax; /* or NULL */
    char escape;
    guint directive_count;
    GPtrArray *instructions;
} WsInstructions;

WsInstructions *ws_instructions_parse(const char *text);
void ws_instructions_free(WsInstructions *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsInstructions, ws_instructions_free)

/* The value of the first flag such as "--from=", borrowed; or NULL. */
const char *ws_instruction_flag(const WsInstruction *instruction, const char *prefix);

/* Its arguments: a JSON array, or else what lies between white space. */
GStrv ws_instruction_list(const WsInstruction *instruction);
