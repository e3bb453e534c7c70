#include "client/cli/plan.h"

#include "client/cli/print.h"
#include "common/text.h"

static void
add_row(WsTable *table, const char *label, const char *text)
{
    ws_table_take(table, g_strdup(label));
    ws_table_take(table, ws_text_escape_name(text));
}

void
ws_print_plan(const WsPlan *plan)
{
    WsTable *table = ws_table_new(2);
    add_row(table, "image", plan->image);
    add_row(table, "workspaceFolder", plan->workspace_folder);
    for (WsHook hook = 0; hook < WS_HOOK_COUNT; hook++) {
        for (guint i = 0; i < plan->hooks[hook]->len; i++) {
            const GPtrArray *step = plan->hooks[hook]->pdata[i];
            for (guint j = 0; j < step->len; j++) {
                g_autofree char *line = g_strjoinv(" ", ((const WsCommand *)step->pdata[j])->argv);
                add_row(table, ws_hook_name(hook), line);
            }
        }
    }
    for (guint i = 0; i < plan->warnings->len; i++)
        add_row(table, "warning", plan->warnings->pdata[i]);
    ws_table_print(table);
}
