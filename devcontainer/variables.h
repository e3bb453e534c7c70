/* ${...} in a config's strings. A reference ends at the first brace, and there is no nesting or
 * escaping. One that is not known is left as it is, since it may be meant for a shell. */
#pragma once
#include "devcontainer/plan.h"

/* How much text the variables of one config may stand for, in all. */
#define WS_EXPANSION_MAX_MIB 4

/* What a series of expansions has met. Start with zeroes. */
typedef struct {
    gboolean keeps_secrets; /* a granted secret becomes a mark for ws_plan_fill_secrets() */
    gsize added;
    gboolean has_gap;    /* there was a ${localEnv:NAME} with neither a value nor a default */
    gboolean overflowed; /* from here on, references were left unexpanded */
    gboolean nameless;   /* there was a ${localEnv} or ${containerEnv} with no name */
    GPtrArray *withheld; /* if set, gets a copy of each ${localEnv:NAME} that had no value */
} WsExpansion;

/* Expands what is known before there is an image, which is all but ${containerEnv:...}. */
char *ws_expand_local(WsExpansion *expansion, const char *text, const WsPlan *plan);

/* Expands only ${containerEnv:...}, from @env. */
char *ws_expand_container(WsExpansion *expansion, const char *text, GStrv env);

/* ${devcontainerId}, as the reference implementation computes it. */
char *ws_devcontainer_id(const char *local_folder, const char *config_path);
