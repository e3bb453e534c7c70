/* The requests that make sandboxes. */
#include <string.h>

#include "common/error.h"
#include "devcontainer/plan.h"
#include "workspaced/api/e2b/birth.h"
#include "workspaced/api/e2b/handlers.h"
#include "workspaced/history/checkpoint.h"

#define BASE_TEMPLATE "base"
#define DEFAULT_TAG "default"
#define ALL_TRAFFIC "0.0.0.0/0"
#define MAX_METADATA (64 * 1024)
#define MAX_FORKS 100

static gboolean
read_network(WsJsonReader *body, GStrv *out_rules, gboolean *out_is_offline, GError **error)
{
    g_auto(WsJsonReader) network = ws_e2b_read_object(body, "network");
    g_auto(GStrv) denied = ws_json_read_strv(&network, "denyOut");
    *out_rules = ws_json_read_strv(&network, "allowOut");
    *out_is_offline = !ws_json_read_bool(body, "allow_internet_access", TRUE) ||
                      (*out_rules != NULL && **out_rules == NULL);
    /* No port of a sandbox is public, whatever this says. */
    ws_json_read_bool(&network, "allowPublicTraffic", FALSE);
    for (GStrv rule = *out_rules; rule != NULL && *rule != NULL; rule++) {
        if (g_str_equal(*rule, ALL_TRAFFIC)) {
            g_free(*rule);
            *rule = g_strdup("@public");
        }
    }
    for (GStrv rule = denied; rule != NULL && *rule != NULL; rule++) {
        if (!g_str_equal(*rule, ALL_TRAFFIC))
            return ws_fail(error, WS_ERROR_UNSUPPORTED,
                           "denying less than all traffic is not supported; name what is allowed");
        *out_is_offline = TRUE;
    }
    return ws_e2b_finish_reading(&network, error);
}

static gboolean
read_sandbox(WsJsonReader *body, WsSandbox *sandbox, GError **error)
{
    ws_json_require(body, "templateID");
    sandbox->template = ws_json_read_string(body, "templateID");
    sandbox->metadata = ws_e2b_read_pairs(body, "metadata");
    gboolean keeps_memory = ws_json_read_bool(body, "autoPauseMemory", TRUE);
    if (ws_json_read_bool(body, "autoPause", FALSE))
        sandbox->on_timeout = keeps_memory ? WS_ON_TIMEOUT_SUSPEND : WS_ON_TIMEOUT_STOP;
    /* Each needs its access token, whatever this says. */
    ws_json_read_bool(body, "secure", TRUE);
    g_auto(WsJsonReader) resumption = ws_e2b_read_object(body, "autoResume");
    sandbox->wakes_on_use = ws_json_read_bool(&resumption, "enabled", FALSE);
    g_autofree char *all = g_strjoinv("", sandbox->metadata);
    if (strlen(all) > MAX_METADATA)
        return ws_fail(error, WS_ERROR_INVALID, "metadata has up to %d KiB", MAX_METADATA / 1024);
    return ws_json_reader_finish(&resumption, error);
}

/* A snapshot's processes go on, unless somebody has used it as a workspace since. */
static char *
find_saved_memory(const WsE2bCall *call, const WsRecord *record)
{
    g_autoptr(WsSandbox) sandbox = NULL;
    return ws_sandbox_load(call->task.core->catalog, record->id, &sandbox, NULL) &&
                   sandbox != NULL && sandbox->is_snapshot && record->state == WS_STATE_SUSPENDED &&
                   record->head == record->origin_number
               ? g_strdup_printf("%" G_GINT64_FORMAT, record->head)
               : NULL;
}

/* *@out_origin stays NULL for the built-in image, and *@out_checkpoint for the present. */
static gboolean
find_origin(const WsE2bCall *call, const char *template, WsRecord **out_origin,
            char **out_checkpoint, GError **error)
{
    gsize length = strcspn(template, "@:");
    g_autofree char *name = g_strndup(template, length);
    const char *tag = template[length] != '\0' ? template + length + 1 : DEFAULT_TAG;
    gboolean is_present = g_str_equal(tag, DEFAULT_TAG);
    if (is_present && g_str_equal(name, WS_BUILTIN_IMAGE))
        return TRUE;
    g_autoptr(GError) failure = NULL;
    if ((*out_origin = ws_e2b_find_template(call, name, &failure)) != NULL) {
        *out_checkpoint = is_present ? find_saved_memory(call, *out_origin) : g_strdup(tag);
        return TRUE;
    }
    if (is_present && g_str_equal(name, BASE_TEMPLATE) && failure->code == WS_ERROR_NOT_FOUND)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

gboolean
ws_e2b_create(WsE2bCall *call, GError **error)
{
    WsJsonReader *body = &call->body;
    g_autoptr(WsSandbox) sandbox = g_new0(WsSandbox, 1);
    g_auto(GStrv) env = ws_e2b_read_environment(body, "envVars");
    g_auto(GStrv) rules = NULL;
    g_autoptr(WsRecord) origin = NULL;
    g_autofree char *checkpoint = NULL;
    WsBirth birth = {.env = env,
                     .timeout_s = ws_e2b_read_timeout(body),
                     .idempotency_key = ws_dialogue_header(call->dialogue, "Idempotency-Key"),
                     .sandbox = sandbox};
    if (!read_sandbox(body, sandbox, error) ||
        !read_network(body, &rules, &birth.is_offline, error) ||
        !ws_e2b_finish_reading(body, error) ||
        !ws_rights_check_rules(call->caller, (const char *const *)rules, error) ||
        !find_origin(call, sandbox->template, &origin, &checkpoint, error))
        return FALSE;
    if (birth.idempotency_key != NULL) {
        g_autofree char *request = ws_json_format(body->object, FALSE);
        sandbox->request_hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, request, -1);
    }
    birth.origin = origin;
    birth.checkpoint = checkpoint;
    gboolean gets_usual_rules = origin == NULL && !birth.is_offline && rules == NULL;
    birth.egress = gets_usual_rules ? call->api->settings->e2b.egress : rules;
    call->result = ws_e2b_give_birth(call, &birth, error);
    return call->result != NULL;
}

static json_object *
fork_once(const WsE2bCall *call, const WsBirth *birth)
{
    g_autoptr(GError) error = NULL;
    json_object *fork = ws_e2b_give_birth(call, birth, &error);
    json_object *outcome = json_object_new_object();
    json_object_object_add(outcome, fork != NULL ? "sandbox" : "error",
                           fork != NULL ? fork
                                        : ws_e2b_describe_failure(ws_e2b_status_of(error), error));
    return outcome;
}

gboolean
ws_e2b_fork(WsE2bCall *call, GError **error)
{
    guint count = ws_json_read_int(&call->body, "count", 1, MAX_FORKS, 1);
    guint timeout_s = ws_e2b_read_timeout(&call->body);
    WsCheckpointRequest request = {"Forked as a sandbox", NULL,
                                   call->record->state != WS_STATE_STOPPED};
    gint64 number = 0;
    if (!ws_e2b_finish_reading(&call->body, error) ||
        !ws_history_checkpoint(&call->task, call->name, &request, &number, error))
        return FALSE;
    WsSandbox sandbox = call->sandbox != NULL ? *call->sandbox : (WsSandbox){.template = call->id};
    sandbox.request_hash = NULL;
    g_autofree char *checkpoint = g_strdup_printf("%" G_GINT64_FORMAT, number);
    WsBirth birth = {call->record, checkpoint, .timeout_s = timeout_s, .sandbox = &sandbox};
    call->result = json_object_new_array();
    for (guint i = 0; i < count; i++)
        json_object_array_add(call->result, fork_once(call, &birth));
    return TRUE;
}
