#include "devcontainer/requirements.h"

#include "common/units.h"

static gboolean
read_size(WsConfigReader *reader, const WsJsonc *node, guint64 *size, GError **error)
{
    if (node == NULL || ws_jsonc_is_empty(node))
        return TRUE;
    g_autofree char *text =
        ws_config_expand(reader, node->place, json_object_get_string(node->value), error);
    if (text == NULL)
        return FALSE;
    guint64 bytes = 0;
    if (!ws_size_parse(text, &bytes, NULL) || bytes > G_MAXINT64)
        return ws_fail_at(error, node->place, "\"%s\" must be a size such as \"8gb\"", node->key);
    *size = MAX(*size, bytes);
    return TRUE;
}

static gboolean
read_cpus(WsPlan *plan, const WsJsonc *node, GError **error)
{
    if (node == NULL)
        return TRUE;
    guint64 count = 0;
    if (!g_ascii_string_to_unsigned(json_object_get_string(node->value), 10, 0, G_MAXINT, &count,
                                    NULL))
        return ws_fail_at(error, node->place, "\"cpus\" must be a number of processors, such as 4");
    plan->cpus = MAX(plan->cpus, (guint)count);
    return TRUE;
}

static gboolean
read_gpu(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    const char *wish = node != NULL ? json_object_get_string(node->value) : "false";
    if (g_str_equal(wish, "false") || g_str_equal(wish, "optional"))
        return TRUE;
    if (ws_jsonc_is(node, json_type_string))
        return ws_fail_at(error, node->place,
                          "\"gpu\" must be true, false, \"optional\" or an object");
    ws_config_refuse(reader, node->key_place,
                     "a GPU is required, and a workspace has none; if it can do without, set "
                     "\"hostRequirements.gpu\" to \"optional\"");
    return TRUE;
}

gboolean
ws_config_read_requirements(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    static const WsKey keys[] = {
        {"cpus", WS_TYPE_INTEGER | WS_TYPE_STRING},
        {"memory", WS_TYPE_INTEGER | WS_TYPE_STRING},
        {"storage", WS_TYPE_INTEGER | WS_TYPE_STRING},
        {"gpu", WS_TYPE_BOOLEAN | WS_TYPE_STRING | WS_TYPE_OBJECT},
        {0},
    };
    WsPlan *plan = reader->plan;
    return ws_config_check_keys(reader, node, "\"hostRequirements\"", keys, error) &&
           read_cpus(plan, ws_jsonc_member(node, "cpus"), error) &&
           read_size(reader, ws_jsonc_member(node, "memory"), &plan->memory, error) &&
           read_size(reader, ws_jsonc_member(node, "storage"), &plan->storage, error) &&
           read_gpu(reader, ws_jsonc_member(node, "gpu"), error);
}
