/* The members of a WsPlan that are strings, lists of them or numbers, as a table. */
#pragma once
#include "devcontainer/plan.h"

typedef enum {
    WS_FIELD_STRING,
    WS_FIELD_LIST,
    WS_FIELD_LIST_OR_NULL,
    WS_FIELD_BOOLEAN,
    WS_FIELD_NUMBER, /* a guint or an enum */
    WS_FIELD_SIZE,
} WsFieldKind;

typedef struct {
    const char *key; /* in a stored plan */
    glong offset;
    WsFieldKind kind;
    gboolean is_required; /* every version stores it */
    guint max;            /* of a number */
} WsPlanField;

/* The last has no key. */
extern const WsPlanField ws_plan_fields[];

void ws_plan_write_fields(const WsPlan *plan, json_object *object);

/* These fill in a plan from ws_plan_new_empty(). */
void ws_plan_read_fields(WsPlan *plan, WsJsonReader *reader);
void ws_plan_copy_fields(WsPlan *plan, const WsPlan *original);
