/* A service's "ports". To publish one is to have `workspace forward` lead to it. It is not bound in
 * the VM, where it could be in the way of a server of the workspace. */
#include "devcontainer/compose-model.h"

/* Of a range, the first; 0 if there is none. */
static guint
read_port(json_object *port, const char *key)
{
    const char *text = json_object_get_string(json_object_object_get(port, key));
    guint64 number = text != NULL ? g_ascii_strtoull(text, NULL, 10) : 0;
    return number <= G_MAXUINT16 ? (guint)number : 0;
}

static void
publish(WsModel *model, const char *name, json_object *port)
{
    WsPlan *plan = model->plan;
    guint inner = read_port(port, "target");
    guint outer = read_port(port, "published");
    const char *service = ws_model_is_own(model, name) ? NULL : name;
    if (inner == 0)
        return;
    if (ws_model_text(port, "protocol") != NULL && !ws_model_is(port, "protocol", "tcp"))
        ws_model_warn(model, name, "the port %u/%s is not published, as only TCP is forwarded",
                      inner, ws_model_text(port, "protocol"));
    else if (outer == 0)
        ws_plan_forward(plan, service, inner);
    else
        ws_plan_publish(plan, outer, service, inner);
}

void
ws_model_publish_ports(WsModel *model)
{
    /* Such a service reaches the others at their published ports, and so needs them bound. */
    gboolean is_any_on_host = FALSE;
    g_auto(GStrv) names = ws_model_keys(model->services);
    for (GStrv name = names; *name != NULL; name++)
        is_any_on_host |=
            ws_model_is(ws_model_object(model->services, *name), "network_mode", "host");

    for (GStrv name = names; *name != NULL; name++) {
        json_object *service = ws_model_object(model->services, *name);
        g_autoptr(GPtrArray) ports = ws_model_items(service, "ports");
        for (guint i = 0; i < ports->len; i++) {
            publish(model, *name, ports->pdata[i]);
            ws_model_remove(ports->pdata[i], WS_KEYS("host_ip"));
        }
        if (!is_any_on_host)
            ws_model_remove(service, WS_KEYS("ports"));
    }
}
