#include "client/cli/drain.h"

#include <stdio.h>

#include "client/cli/print.h"

static gsize
count_workspaces(json_object *result)
{
    json_object *all = json_object_object_get(result, "workspaces");
    return json_object_is_type(all, json_type_array) ? json_object_array_length(all) : 0;
}

static json_object *
workspace_at(json_object *result, gsize index)
{
    return json_object_array_get_idx(json_object_object_get(result, "workspaces"), index);
}

static void
print_trouble(json_object *workspace, const char *key, const char *prefix)
{
    g_autofree char *name = ws_print_field(workspace, "name");
    g_autofree char *text = ws_print_field(workspace, key);
    if (*text != '\0')
        fprintf(stderr, "%s%s: %s\n", prefix, name, text);
}

void
ws_drain_print(json_object *result)
{
    for (gsize i = 0; i < count_workspaces(result); i++) {
        json_object *workspace = workspace_at(result, i);
        g_autofree char *name = ws_print_field(workspace, "name");
        g_autofree char *state = ws_print_field(workspace, "state");
        g_autofree char *checkpoint = ws_print_field(workspace, "checkpoint");
        if (json_object_get_boolean(json_object_object_get(workspace, "was_running")))
            printf("%s is %s at checkpoint %s\n", name, state, checkpoint);
        print_trouble(workspace, "warning", "warning: ");
        print_trouble(workspace, "failure", "workspace: ");
    }
}

gboolean
ws_drain_has_failure(json_object *result)
{
    for (gsize i = 0; i < count_workspaces(result); i++) {
        if (json_object_object_get(workspace_at(result, i), "failure") != NULL)
            return TRUE;
    }
    return FALSE;
}
