#include "devcontainer/lists.h"

void
ws_list_take(GStrv *list, char *item)
{
    guint count = g_strv_length(*list);
    *list = g_renew(char *, *list, count + 2);
    (*list)[count] = item;
    (*list)[count + 1] = NULL;
}

void
ws_list_take_new(GStrv *list, char *item)
{
    if (ws_list_has((const char *const *)*list, item))
        g_free(item);
    else
        ws_list_take(list, item);
}

gboolean
ws_list_has(const char *const *list, const char *word)
{
    return list != NULL && word != NULL && g_strv_contains(list, word);
}

void
ws_list_set(GStrv *list, const char *const *items)
{
    g_strfreev(*list);
    *list = items != NULL ? g_strdupv((GStrv)items) : g_new0(char *, 1);
}
