/* JSON with comments and trailing commas, as a tree whose values know where they were written. */
#pragma once
#include "common/json.h"
#include "devcontainer/place.h"

#define WS_JSONC_MAX_MIB 1
#define WS_JSONC_MAX_BYTES ((gsize)WS_JSONC_MAX_MIB << 20)
#define WS_JSONC_MAX_DEPTH 32
#define WS_JSONC_MAX_VALUES 10000

typedef struct WsJsonc {
    json_object *value; /* NULL for null */
    WsPlace place;
    GPtrArray *children; /* the items or members, as WsJsonc; empty for other types */

    /* for a member of an object */
    char *key;
    WsPlace key_place;
    gboolean is_repeated; /* it replaced an earlier member with the same key */
} WsJsonc;

void ws_jsonc_free(WsJsonc *node);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsJsonc, ws_jsonc_free)

/* @file is for messages, and must outlive the result. No key or string in the result holds a NUL.
 */
WsJsonc *ws_jsonc_parse(const char *file, const char *text, GError **error);

gboolean ws_jsonc_is(const WsJsonc *node, json_type type);

/* Whether @node is null, "", [] or {}. */
gboolean ws_jsonc_is_empty(const WsJsonc *node);

/* The text of a string. */
const char *ws_jsonc_text(const WsJsonc *node);

/* The member @key of an object, or NULL if it is absent or null. */
const WsJsonc *ws_jsonc_member(const WsJsonc *node, const char *key);

/* The items of an array. Any other value counts as an array of itself. */
guint ws_jsonc_count(const WsJsonc *node);
const WsJsonc *ws_jsonc_item(const WsJsonc *node, guint index);
