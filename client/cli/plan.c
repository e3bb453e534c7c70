#include "client/cli/plan.h"

#include <string.h>

#include "client/cli/print.h"
#include "common/text.h"

/* Takes @text, and adds no row if that is NULL. */
static void
take_row(WsTable *table, const char *label, char *text)
{
    if (text == NULL)
        return;
    ws_table_take(table, g_strdup(label));
    ws_table_take(table, ws_text_escape_name(text));
    g_free(text);
}

static char *
join(GStrv words)
{
    return words == NULL || *words == NULL ? NULL : g_strjoinv(" ", words);
}

static void
add_origin(WsTable *table, const WsPlan *plan)
{
    take_row(table, "image", g_strdup(plan->image));
    if (plan->build != NULL) {
        take_row(table, "dockerfile", g_strdup(plan->build->dockerfile));
        take_row(table, "context", g_strdup(plan->build->context));
        take_row(table, "target", g_strdup(plan->build->target));
        take_row(table, "args", join(plan->build->args));
        take_row(table, "options", join(plan->build->options));
    }
    if (plan->compose != NULL) {
        take_row(table, "dockerComposeFile", join(plan->compose->files));
        take_row(table, "service", g_strdup(plan->compose->service));
        take_row(table, "runServices",
                 plan->compose->run_services != NULL ? join(plan->compose->run_services)
                                                     : g_strdup("(all)"));
    }
    for (guint i = 0; i < plan->features->len; i++) {
        const WsFeatureRequest *feature = plan->features->pdata[i];
        g_autofree char *options = join(feature->options);
        take_row(table, "feature", g_strjoin(" ", feature->reference, options, NULL));
    }
}

static char *
describe_source(const WsPlan *plan, const WsMount *mount)
{
    const char *place = mount->place;
    if (place == NULL)
        return g_strdup(mount->kind == WS_MOUNT_TMPFS ? "tmpfs" : "Docker's socket");
    if (mount->kind == WS_MOUNT_SYSTEM)
        return g_strconcat("the VM's ", place, NULL);
    if (mount->kind == WS_MOUNT_VOLUME)
        return g_str_has_prefix(place, WS_VOLUME_UNNAMED) ? g_strdup("an unnamed volume")
                                                          : g_strconcat("volume ", place, NULL);
    const char *rest = place + strcspn(place, "/");
    if (g_str_has_prefix(place, WS_VOLUME_SOURCE))
        return g_strconcat(*rest == '\0' ? "the source" : "the source's .", rest, NULL);
    if (g_str_has_prefix(place, WS_VOLUME_REPO))
        return g_strconcat("repository ", place + strlen(WS_VOLUME_REPO), NULL);
    if (!g_str_has_prefix(place, WS_VOLUME_COPY))
        return g_strdup("an empty folder");
    guint64 index = g_ascii_strtoull(place + strlen(WS_VOLUME_COPY), NULL, 10);
    g_autofree char *parent = g_path_get_dirname(plan->copy_in[index]);
    g_autofree char *path = g_build_filename(parent, rest, NULL);
    return g_strconcat("a copy of ", path, NULL);
}

static void
add_mounts(WsTable *table, const WsPlan *plan)
{
    for (guint i = 0; i < plan->mounts->len; i++) {
        const WsMount *mount = plan->mounts->pdata[i];
        g_autofree char *source = describe_source(plan, mount);
        take_row(table, "mount",
                 g_strdup_printf("%s: %s%s", mount->target, source,
                                 mount->is_read_only ? ", read-only" : ""));
    }
}

static void
add_hooks(WsTable *table, const WsPlan *plan)
{
    for (WsHook hook = 0; hook < WS_HOOK_COUNT; hook++) {
        for (guint i = 0; i < plan->hooks[hook]->len; i++) {
            const GPtrArray *step = plan->hooks[hook]->pdata[i];
            for (guint j = 0; j < step->len; j++)
                take_row(table, ws_hook_name(hook), join(((WsCommand *)step->pdata[j])->argv));
        }
    }
}

void
ws_print_plan(const WsPlan *plan)
{
    WsTable *table = ws_table_new(2);
    add_origin(table, plan);
    take_row(table, "workspaceFolder", g_strdup(plan->workspace_folder));
    add_mounts(table, plan);
    take_row(table, "docker", g_strdup(plan->has_docker ? "yes" : NULL));
    take_row(table, "forwardPorts", join(plan->forward_ports));
    add_hooks(table, plan);
    for (guint i = 0; i < plan->warnings->len; i++) {
        const char *warning = plan->warnings->pdata[i];
        if (g_strcmp0(warning, plan->refusal) != 0)
            take_row(table, "warning", g_strdup(warning));
    }
    take_row(table, "refused", g_strdup(plan->refusal));
    ws_table_print(table);
}
