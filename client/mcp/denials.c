#include "client/mcp/denials.h"

#include "client/mcp/page.h"

#define MAX_LINES 3

/* Each is its time, a space and its message, so they compare by time. */
GPtrArray *
ws_denials_read(WsMcpCall *call)
{
    GPtrArray *denials = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(json_object) log = ws_mcp_ask(call, "GET", "/egress/log?last=50", NULL, NULL);
    for (gsize i = 0; log != NULL && i < json_object_array_length(log); i++) {
        json_object *decision = json_object_array_get_idx(log, i);
        if (!ws_member_flag(decision, "allowed"))
            g_ptr_array_add(denials, g_strjoin(" ", ws_member_text(decision, "time"),
                                               ws_member_text(decision, "message"), NULL));
    }
    return denials;
}

static gboolean
cross_off(GPtrArray *earlier, const char *denial)
{
    guint index = 0;
    if (earlier == NULL || !g_ptr_array_find_with_equal_func(earlier, denial, g_str_equal, &index))
        return FALSE;
    g_ptr_array_remove_index_fast(earlier, index);
    return TRUE;
}

void
ws_denials_describe(WsMcpCall *call, json_object *job, GPtrArray *earlier)
{
    g_autoptr(GPtrArray) denials = ws_denials_read(call);
    g_autoptr(GHashTable) told = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < denials->len && g_hash_table_size(told) < MAX_LINES; i++) {
        const char *denial = denials->pdata[i];
        char *message = strchr(denial, ' ') + 1;
        if (strcmp(denial, ws_member_text(job, "started")) < 0 || cross_off(earlier, denial) ||
            !g_hash_table_add(told, message))
            continue;
        ws_page_end_line(call->out);
        g_string_append_printf(call->out, "[%.200s]\n", message);
    }
    if (g_hash_table_size(told) > 0)
        g_string_append(call->out, "[Only the user can allow a connection.]\n");
}
