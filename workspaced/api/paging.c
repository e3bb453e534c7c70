#include "workspaced/api/paging.h"

#include <string.h>

#define SEAL_LENGTH 8

/* The seal is no secret. It tells a cursor that is cut short, or is another list's. */
static char *
format_cursor(const WsRequest *request, const char *key)
{
    g_autofree char *sealed = g_strjoin("\n", request->route, key, request->name, NULL);
    g_autofree char *seal = g_compute_checksum_for_string(G_CHECKSUM_SHA256, sealed, -1);
    g_autofree char *text = g_base64_encode((const guchar *)key, strlen(key));
    g_strdelimit(g_strdelimit(g_strdelimit(text, "+", '-'), "/", '_'), "=", '.');
    return g_strdup_printf("%.*s%s", SEAL_LENGTH, seal, text);
}

static char *
parse_cursor(const WsRequest *request, const char *cursor, GError **error)
{
    g_autofree char *text = g_strdup(cursor + strnlen(cursor, SEAL_LENGTH));
    g_strdelimit(g_strdelimit(g_strdelimit(text, "-", '+'), "_", '/'), ".", '=');
    gsize size = 0;
    g_autofree guchar *bytes = g_base64_decode(text, &size);
    g_autofree char *key = g_strndup((const char *)bytes, size);
    g_autofree char *again = format_cursor(request, key);
    return g_str_equal(again, cursor)
               ? g_steal_pointer(&key)
               : ws_fail_null(error, WS_ERROR_INVALID, "\"cursor\" is not one that this list gave");
}

static char *
format_link(const WsRequest *request, const char *cursor)
{
    g_autoptr(GString) target = g_string_new(request->path);
    g_string_append_c(target, '?');
    g_auto(GStrv) pairs = g_strsplit(request->query, "&", -1);
    for (GStrv pair = pairs; *pair != NULL; pair++) {
        if (!g_str_has_prefix(*pair, "cursor="))
            g_string_append_printf(target, "%s&", *pair);
    }
    g_autofree char *escaped = g_uri_escape_string(target->str, "%/?&=+:@", FALSE);
    return g_strdup_printf("<%scursor=%s>; rel=\"next\"", escaped, cursor);
}

static void
name_next(WsRequest *request, const char *last_key)
{
    request->next_cursor = format_cursor(request, last_key);
    g_autofree char *link = format_link(request, request->next_cursor);
    ws_request_set_header(request, "Workspaced-Next-Cursor", request->next_cursor);
    ws_request_set_header(request, "Link", link);
}

typedef struct {
    char *key;
    gpointer item;
} Keyed;

static void
keyed_clear(gpointer keyed)
{
    g_free(((Keyed *)keyed)->key);
}

static int
compare_keyed(gconstpointer first, gconstpointer second)
{
    return strcmp(((const Keyed *)first)->key, ((const Keyed *)second)->key);
}

/* Gives a Keyed for each, in the new order. */
static GArray *
sort_by_key(GPtrArray *items, WsPageKey key_of)
{
    GArray *all = g_array_sized_new(FALSE, FALSE, sizeof(Keyed), items->len);
    g_array_set_clear_func(all, keyed_clear);
    for (guint i = 0; i < items->len; i++)
        g_array_append_vals(all, &(Keyed){key_of(items->pdata[i]), items->pdata[i]}, 1);
    g_array_sort(all, compare_keyed);
    for (guint i = 0; i < items->len; i++)
        items->pdata[i] = g_array_index(all, Keyed, i).item;
    return all;
}

gboolean
ws_page_cut(WsRequest *request, GPtrArray *items, WsPageKey key_of, GError **error)
{
    g_autofree char *limit_text = ws_request_parameter(request, "limit");
    g_autofree char *cursor = ws_request_parameter(request, "cursor");
    if (request->method != SOUP_METHOD_GET || (limit_text == NULL && cursor == NULL))
        return TRUE;
    guint64 limit = G_MAXINT;
    if (!ws_request_number(request, "limit", 1, G_MAXINT, &limit, error))
        return FALSE;
    g_autofree char *after = NULL;
    if (cursor != NULL && *cursor != '\0' && (after = parse_cursor(request, cursor, error)) == NULL)
        return FALSE;

    g_autoptr(GArray) all = sort_by_key(items, key_of);
    guint first = 0;
    while (first < all->len && g_strcmp0(g_array_index(all, Keyed, first).key, after) <= 0)
        first++;
    guint end = MIN(first + limit, all->len);
    if (end < all->len)
        name_next(request, g_array_index(all, Keyed, end - 1).key);
    g_ptr_array_set_size(items, (int)end);
    if (first > 0)
        g_ptr_array_remove_range(items, 0, first);
    return TRUE;
}

json_object *
ws_page_describe(WsRequest *request, GPtrArray *items, WsPageKey key_of, WsDescriber describe,
                 GError **error)
{
    if (items == NULL || !ws_page_cut(request, items, key_of, error))
        return NULL;
    json_object *array = json_object_new_array();
    for (guint i = 0; i < items->len; i++)
        json_object_array_add(array, describe(request, items->pdata[i]));
    return array;
}
