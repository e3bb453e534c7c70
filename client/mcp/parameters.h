/* What a tool takes. One table gives both its JSON schema and the check of a call's arguments, so
 * that nothing is accepted which the schema does not offer. */
#pragma once
#include "common/json.h"

typedef enum {
    WS_PARAMETER_TEXT,    /* a string with no NUL */
    WS_PARAMETER_NAME,    /* the same; a whole number is taken as its digits */
    WS_PARAMETER_CONTENT, /* any string */
    WS_PARAMETER_TEXTS,
    WS_PARAMETER_NUMBER,
    WS_PARAMETER_FLAG,
} WsParameterType;

/* A list of these ends with one that has no name. */
typedef struct {
    const char *name;
    WsParameterType type;
    const char *description;
    gboolean is_required;
    gint64 min; /* these two are for a number */
    gint64 max;
} WsParameter;

json_object *ws_parameters_describe(const WsParameter *parameters);

/* @arguments may be NULL. A member that is null counts as absent. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_parameters_check(const WsParameter *parameters, json_object *arguments, GError **error);
