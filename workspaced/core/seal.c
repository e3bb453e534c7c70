#include "workspaced/core/seal.h"

#include "common/error.h"
#include "common/files.h"
#include "workspaced/core/checkpoints.h"
#include "workspaced/core/commits.h"
#include "workspaced/core/machine.h"

/* QEMU recurses through a chain, and opens one in quadratic time. */
#define MAX_DEPTH 300

gboolean
ws_seal_set_top(WsTurn *turn, const WsLayerFile *file, const char *parent, GError **error)
{
    if (!ws_layer_add(turn->core->catalog, file->id, parent, error))
        return FALSE;
    g_free(turn->record->top_layer);
    turn->record->top_layer = g_strdup(file->id);
    return ws_turn_save(turn, error);
}

static gboolean
check_depth(WsTurn *turn, GError **error)
{
    g_autoptr(WsChain) chain = ws_chain_load(turn->core->catalog, turn->record->top_layer, error);
    if (chain != NULL && chain->paths->len >= MAX_DEPTH)
        return ws_fail(
            error, WS_ERROR_CONFLICT,
            "the disk has %d layers, which is the limit; `workspace rollback %s latest`, "
            "then a rollback with --no-cache to the checkpoint that it saves, starts a "
            "new chain and keeps every file",
            MAX_DEPTH, turn->record->name);
    return chain != NULL;
}

gboolean
ws_seal_push_layer(WsTurn *turn, const char *parent, GError **error)
{
    g_autoptr(WsLayerFile) file = ws_layer_file_create(turn->record->order->disk, error);
    g_autoptr(WsCatalogChange) transaction =
        file == NULL ? NULL : ws_catalog_begin(turn->core->catalog, error);
    if (transaction == NULL)
        return FALSE;
    file->is_kept =
        ws_seal_set_top(turn, file, parent, error) && ws_catalog_commit(transaction, error);
    return file->is_kept;
}

/* If it is not known which layer the machine writes, it must write no more. The catalog is right
 * either way, since an empty layer on top changes nothing. */
static gboolean
switch_machine(WsTurn *turn, GError **error)
{
    g_autofree char *top = ws_layer_path(turn->record->top_layer);
    WsMachine *machine = turn->workspace->machine;
    G_GNUC_UNUSED g_autoptr(WsCall) frozen = ws_machine_freeze(turn);
    if (machine == NULL || machine->seal(machine, top, error))
        return TRUE;
    g_prefix_error(error, "the disk could not be sealed, so the VM was stopped: ");
    ws_machine_drop(turn);
    return FALSE;
}

char *
ws_seal(WsTurn *turn, GError **error)
{
    g_autofree char *sealed = g_strdup(turn->record->top_layer);
    g_autofree char *sealed_path = ws_layer_path(sealed);
    /* The catalog goes first: after a crash, adoption brings the machine in line with it. */
    if (!check_depth(turn, error) || !ws_seal_push_layer(turn, sealed, error) ||
        !switch_machine(turn, error) || !ws_sync_file(sealed_path, error))
        return NULL;
    return g_steal_pointer(&sealed);
}

static gboolean
record_checkpoint(WsTurn *turn, const char *layer, const char *message, const char *const *tags,
                  GError **error)
{
    WsCatalog *catalog = turn->core->catalog;
    g_autoptr(WsCatalogChange) transaction = ws_catalog_begin(catalog, error);
    turn->record->lifecycle.is_set_up |= tags != NULL && g_strv_contains(tags, WS_TAG_CREATED);
    if (transaction == NULL || !ws_checkpoint_add(catalog, turn->record, layer, message, error))
        return FALSE;
    for (; tags != NULL && *tags != NULL; tags++) {
        if (!ws_checkpoint_tag_head(catalog, turn->record, *tags, error))
            return FALSE;
    }
    return ws_turn_save(turn, error) && ws_catalog_commit(transaction, error);
}

gboolean
ws_seal_checkpoint(WsTurn *turn, const char *message, const char *const *tags, GError **error)
{
    g_autofree char *layer = ws_seal(turn, error);
    if (layer == NULL || !record_checkpoint(turn, layer, message, tags, error))
        return FALSE;
    ws_commits_catch_up_later(turn->workspace);
    return TRUE;
}
