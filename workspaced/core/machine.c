#include "workspaced/core/machine.h"

#include "common/error.h"
#include "common/files.h"
#include "workspaced/core/network.h"
#include "workspaced/core/paths.h"

#define FREEZE_TIMEOUT_MS (30 * 1000)
#define DEFAULT_PATH "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

WsMachineSpec
ws_machine_spec(const WsRecord *record, const WsChain *chain)
{
    return (WsMachineSpec){
        .id = record->id,
        .cpus = record->order->cpus,
        .memory_mib = record->order->memory >> 20,
        .disk_size = record->order->disk,
        .layers = (const char *const *)chain->paths->pdata,
    };
}

static void
on_guest_lost(gpointer data)
{
    g_autoptr(WsWorkspace) workspace = data;
    ws_turn_tend_later(workspace);
}

static void
accept_connection(gpointer gate, WsStream *stream, GVariant *request)
{
    ws_gate_accept(gate, stream, request);
}

static void
keep(WsTurn *turn, WsMachine *machine)
{
    g_autoptr(GError) error = NULL;
    if (!ws_network_refresh(turn->workspace, &error)) {
        g_prefix_error(&error, "%s has no network: ", turn->record->name);
        g_message("%s", error->message);
        ws_progress_warn(turn->task->progress, error->message);
    }
    ws_guest_accept_connections(machine->guest, accept_connection, turn->workspace->gate);
    turn->workspace->machine = machine;
    ws_guest_when_lost(machine->guest, on_guest_lost, ws_workspace_ref(turn->workspace));
    if (turn->record->head != 0)
        ws_workspace_set_open_guest(turn->workspace, machine->guest);
}

static gboolean
start_container(WsTurn *turn, WsMachine *machine, GError **error)
{
    const WsRecord *record = turn->record;
    WsPathMap map = ws_path_map(record);
    g_autofree char *authority = ws_network_certificate(turn->core->catalog, record, error);
    if (authority == NULL)
        return FALSE;
    WsContainerSpec spec = {
        .authority = authority,
        .disk_size = record->order->disk,
        .hostname = record->name,
        .container_user = record->plan->container_user,
        .remote_user = record->plan->remote_user,
        .source_targets = (GStrv)map.source_targets,
        .is_new = record->head == 0,
    };
    if (ws_call(machine->guest, WS_MESSAGE_START, ws_container_spec_encode(&spec),
                WS_DISK_TIMEOUT_MS, turn->task->cancellable, error))
        return TRUE;
    machine->explain(machine, error);
    return FALSE;
}

gboolean
ws_machine_boot(WsTurn *turn, GError **error)
{
    WsRecord *record = turn->record;
    WsRuntime *runtime = turn->core->runtime;
    const WsTask *task = turn->task;
    WsCapabilities capabilities;
    g_autoptr(WsChain) chain = ws_chain_load(turn->core->catalog, record->top_layer, error);
    if (chain == NULL || !runtime->prepare(runtime, &capabilities, NULL, task->cancellable, error))
        return FALSE;

    ws_progress_step(task->progress, "Starting the VM");
    WsMachineSpec spec = ws_machine_spec(record, chain);
    g_autoptr(WsMachine) machine =
        runtime->start(runtime, &spec, task->progress, task->cancellable, error);
    if (machine == NULL || !start_container(turn, machine, error))
        return FALSE;

    g_free(record->accelerator);
    record->accelerator = g_strdup(capabilities.accelerator);
    record->lifecycle.next_hook = MIN(record->lifecycle.next_hook, WS_HOOK_POST_START);
    if (record->head != 0 && !ws_turn_apply(turn, WS_EVENT_BOOTED, error))
        return FALSE;
    keep(turn, g_steal_pointer(&machine));
    return TRUE;
}

gboolean
ws_machine_adopt(WsTurn *turn, GError **error)
{
    WsRuntime *runtime = turn->core->runtime;
    g_autoptr(WsChain) chain = ws_chain_load(turn->core->catalog, turn->record->top_layer, error);
    if (chain == NULL)
        return FALSE;
    WsMachineSpec spec = ws_machine_spec(turn->record, chain);
    WsMachine *machine = runtime->adopt(runtime, &spec, error);
    if (machine != NULL)
        keep(turn, machine);
    return machine != NULL;
}

WsCall *
ws_machine_freeze(WsTurn *turn)
{
    WsMachine *machine = turn->workspace->machine;
    if (machine == NULL)
        return NULL;
    g_autoptr(GError) error = NULL;
    WsCall *call =
        ws_call_hold(machine->guest, WS_MESSAGE_FREEZE, g_variant_new_uint32(FREEZE_TIMEOUT_MS),
                     FREEZE_TIMEOUT_MS, NULL, &error);
    if (call == NULL) {
        g_autofree char *warning = g_strdup_printf(
            "the guest did not hold its disk still (%s), so writes that it had not synced are "
            "left out",
            error->message);
        ws_progress_warn(turn->task->progress, warning);
    }
    return call;
}

gboolean
ws_machine_shut_down(WsTurn *turn, GError **error)
{
    WsMachine *machine = turn->workspace->machine;
    if (machine == NULL)
        return TRUE;
    ws_workspace_set_open_guest(turn->workspace, NULL);
    g_autoptr(GError) failure = NULL;
    if (!ws_call(machine->guest, WS_MESSAGE_SHUT_DOWN, NULL, WS_DISK_TIMEOUT_MS, NULL, &failure)) {
        g_prefix_error(&failure, "%s did not shut down cleanly: ", turn->record->name);
        ws_progress_warn(turn->task->progress, failure->message);
    }
    ws_machine_drop(turn);
    g_autofree char *top = ws_layer_path(turn->record->top_layer);
    return ws_turn_apply(turn, WS_EVENT_HALTED, error) && ws_sync_file(top, error);
}

void
ws_machine_drop(WsTurn *turn)
{
    ws_workspace_set_open_guest(turn->workspace, NULL);
    g_clear_pointer(&turn->workspace->machine, ws_machine_stop);
}

void
ws_session_spec_complete(WsSessionSpec *spec, const WsRecord *record, WsGate *gate)
{
    const WsPlan *plan = record->plan;
    if (spec->user == NULL)
        spec->user = g_strdup(plan->remote_user);

    g_autofree char *folder = spec->folder;
    spec->folder = folder != NULL && g_path_is_absolute(folder)
                       ? g_strdup(folder)
                       : g_build_filename(plan->workspace_folder, folder, NULL);

    g_autofree char *hostname = g_strconcat("HOSTNAME=", record->name, NULL);
    g_auto(GStrv) planned =
        ws_plan_environment(plan, (const char *[]){DEFAULT_PATH, hostname, NULL});
    g_auto(GStrv) asked = spec->env;
    g_autoptr(GStrvBuilder) env = g_strv_builder_new();
    g_strv_builder_addv(env, (const char **)planned);
    g_auto(GStrv) placeholders = ws_gate_environment(gate);
    g_strv_builder_addv(env, (const char **)placeholders);
    if (asked != NULL)
        g_strv_builder_addv(env, (const char **)asked);
    spec->env = g_strv_builder_end(env);
}
