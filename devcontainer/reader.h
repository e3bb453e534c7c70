/* What the readers of single properties share: where their results go, and how they complain. */
#pragma once
#include "devcontainer/jsonc.h"
#include "devcontainer/plan-private.h"
#include "devcontainer/variables.h"

typedef struct {
    /* @plan gives the variables their values, and takes the warnings and what is merged in no
     * order. @layer takes the rest: it is @plan itself, unless for a label. */
    WsPlan *plan;
    WsPlan *layer;
    gboolean run_initialize;
    gboolean has_image_flag;
    WsExpansion expansion; /* its has_gap is about the last text */

    /* private */
    GHashTable *withheld; /* the ${localEnv:NAME} that were warned of */
} WsConfigReader;

WsConfigReader ws_config_reader(WsPlan *plan, WsPlan *layer);
void ws_config_reader_clear(WsConfigReader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsConfigReader, ws_config_reader_clear)

gboolean ws_config_is_label(const WsConfigReader *reader);

/* @text, which was written at @place, with its variables expanded. */
char *ws_config_expand(WsConfigReader *reader, WsPlace place, const char *text, GError **error);

/* The same for a variable or command of a process in the workspace, which may name a secret. */
char *ws_config_expand_for_session(WsConfigReader *reader, WsPlace place, const char *text,
                                   GError **error);

/* ws_config_expand() of @node. If that is no string, the error says that @what must be one. */
char *ws_config_string(WsConfigReader *reader, const WsJsonc *node, const char *what,
                       GError **error);

/* ws_source_path() of what was written at @place. One outside the source is refused, and "." stands
 * in for it. */
char *ws_config_source_path(WsConfigReader *reader, WsPlace place, const char *base,
                            const char *path);

/* Sets *@user to @name, which was given for @what, unless that is blank. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_config_set_user(char **user, WsPlace place, const char *what, const char *name,
                            GError **error);

#define ws_config_warn(reader, ...)                                                                \
    ws_plan_take_warning((reader)->plan, ws_place_format(__VA_ARGS__))

#define ws_config_warn_of_gap(reader, place, what)                                                 \
    ws_config_warn((reader), (place), "%s was skipped, as a variable in it has no value", (what))

/* Warns that @name is not @what and was skipped, and gives the nearest of @known. */
void ws_config_warn_unknown(WsConfigReader *reader, WsPlace place, const char *name,
                            const char *what, const char *const *known);

/* For what is well formed but cannot be done: a warning, and the plan's refusal if it has none. */
void ws_config_take_refusal(WsConfigReader *reader, char *refusal);
#define ws_config_refuse(reader, ...) ws_config_take_refusal((reader), ws_place_format(__VA_ARGS__))

typedef enum {
    WS_TYPE_BOOLEAN = 1 << json_type_boolean,
    WS_TYPE_INTEGER = 1 << json_type_int,
    WS_TYPE_FRACTION = 1 << json_type_double,
    WS_TYPE_STRING = 1 << json_type_string,
    WS_TYPE_ARRAY = 1 << json_type_array,
    WS_TYPE_OBJECT = 1 << json_type_object,
} WsTypes;

typedef struct {
    const char *name;
    WsTypes types;
} WsKey;

/* These check a member of an object. */
gboolean ws_config_check_type(const WsJsonc *node, WsTypes types, GError **error);
gboolean ws_config_check_strings(WsConfigReader *reader, const WsJsonc *array, GError **error);

/* Whether the key of @member can be the name in NAME=VALUE. */
gboolean ws_config_check_name(const WsJsonc *map, const WsJsonc *member, GError **error);

/* Checks the types of the members of @object, which is called @what, and warns of those that are
 * not among @keys, whose last has no name. */
gboolean ws_config_check_keys(WsConfigReader *reader, const WsJsonc *object, const char *what,
                              const WsKey *keys, GError **error);
