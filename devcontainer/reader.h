/* What the readers of single properties share: where their results go, and how they complain. */
#pragma once
#include "devcontainer/jsonc.h"
#include "devcontainer/plan-private.h"
#include "devcontainer/variables.h"

typedef struct {
    WsPlan *plan;  /* gives the variables their values, and takes the warnings */
    WsPlan *layer; /* takes the users, variables and commands: @plan itself, unless for a label */
    gboolean run_initialize;
    const char *const *granted_egress; /* either may be NULL */
    const char *const *granted_secrets;

    /* private */
    GString *refusals;
    GHashTable *withheld; /* the ${localEnv:NAME} that were warned of */
    WsExpansion expansion;
} WsConfigReader;

WsConfigReader ws_config_reader(WsPlan *plan, WsPlan *layer);
void ws_config_reader_clear(WsConfigReader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsConfigReader, ws_config_reader_clear)

gboolean ws_config_is_label(const WsConfigReader *reader);

/* @text, which was written at @place, with its variables expanded. */
char *ws_config_expand(WsConfigReader *reader, WsPlace place, const char *text, GError **error);

/* The same for the value of @node. If that is no string, the error says that @what must be one. */
char *ws_config_string(WsConfigReader *reader, const WsJsonc *node, const char *what,
                       GError **error);

#define ws_config_warn(reader, ...)                                                                \
    ws_plan_take_warning((reader)->plan, ws_place_format(__VA_ARGS__))

/* Notes that @what, at @place, is not supported. Reading goes on, to find all such things. In a
 * label this is only a warning, since the user can seldom change the image. */
void ws_config_refuse(WsConfigReader *reader, WsPlace place, const char *what, const char *why);

/* Fails if anything was refused. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_config_reader_finish(const WsConfigReader *reader, GError **error);
