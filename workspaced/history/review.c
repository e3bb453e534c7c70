#include "workspaced/history/review.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/protocol.h"
#include "devcontainer/names.h"
#include "devcontainer/order.h"
#include "snapshots/archive.h"
#include "snapshots/patch.h"

#define CONFIG_FOLDER ".devcontainer"
#define MAX_PATCH_SIZE (4 * 1024 * 1024)

void
ws_review_free(WsReview *review)
{
    g_clear_pointer(&review->record, ws_record_free);
    ws_fd_clear(&review->source_fd);
    g_free(review->patch);
    g_free(review->digest);
    g_strfreev(review->warnings);
    g_free(review);
}

static void
replace(char **field, const char *value)
{
    g_autofree char *old = *field;
    *field = g_strdup(value);
}

/* NULL to keep what is in use: a config that was never in the source, or none. */
static const char *
find_config(WsFiles *files, const char *in_use)
{
    static const char *const usual[] = {CONFIG_FOLDER "/devcontainer.json", ".devcontainer.json"};
    if (in_use != NULL && !ws_is_source_path(in_use))
        return NULL;
    if (in_use != NULL && ws_files_has(files, in_use))
        return in_use;
    for (gsize i = 0; i < G_N_ELEMENTS(usual); i++) {
        if (ws_files_has(files, usual[i]))
            return usual[i];
    }
    return in_use;
}

static gboolean
read_config(WsOrder *order, int source_fd, const char *named, GError **error)
{
    g_autoptr(WsFiles) files = ws_files_of_tar(source_fd);
    while (named != NULL && g_str_has_prefix(named, "./"))
        named += strlen("./");
    if (named != NULL && !ws_is_source_path(named))
        return ws_fail(error, WS_ERROR_INVALID,
                       "--config must be a plain path from the top of the workspace's source");
    const char *path = named != NULL ? named : find_config(files, order->config_path);
    if (path == NULL)
        return TRUE;
    g_autofree char *text = ws_files_read_text(files, path, error);
    if (text == NULL) {
        g_prefix_error(error, "in the workspace: ");
        return FALSE;
    }
    replace(&order->config_path, path);
    replace(&order->config_text, text);
    return TRUE;
}

static gboolean
plan_next(const WsView *view, WsReview *review, const WsReviewRequest *request, GError **error)
{
    WsRecord *next = review->record = ws_record_load(view->catalog, view->record->id, error);
    if (next == NULL || !read_config(next->order, review->source_fd, request->config, error))
        return FALSE;
    if (request->image != NULL)
        replace(&next->order->image, request->image);
    if (next->order->image == NULL && next->plan->image != NULL &&
        ws_is_host_image(next->plan->image))
        return ws_fail(error, WS_ERROR_INVALID,
                       "its image was a file on another host; name one with --image");
    g_clear_pointer(&next->plan, ws_plan_free);
    g_clear_pointer(&next->image, ws_image_free);
    g_clear_pointer(&next->source_alias, g_free);
    next->plan = ws_plan_from_order(next->order, error);
    return next->plan != NULL;
}

static void
watch(GStrvBuilder *places, const char *path)
{
    g_autofree char *place = g_build_filename(WS_DISK_SOURCE, path, NULL);
    if (path != NULL && ws_is_source_path(path) && !g_str_equal(path, "."))
        g_strv_builder_add(places, place);
}

static void
watch_plan(GStrvBuilder *places, const WsPlan *plan)
{
    g_autofree char *folder =
        plan->config_path != NULL ? g_path_get_dirname(plan->config_path) : NULL;
    watch(places, folder);
    watch(places, plan->build != NULL ? plan->build->dockerfile : NULL);
    for (GStrv file = plan->compose != NULL ? plan->compose->files : NULL;
         file != NULL && *file != NULL; file++)
        watch(places, *file);
}

/* The oldest checkpoint of the present edition has the files that it was built from. */
static const char *
find_built_commit(WsView *view, GError **error)
{
    for (guint i = 0; i < view->checkpoints->len; i++) {
        WsCheckpoint *checkpoint = view->checkpoints->pdata[i];
        if (checkpoint->edition == view->record->edition)
            return ws_view_commit(view, checkpoint, error);
    }
    return ws_fail_null(error, WS_ERROR_CONFLICT, "%s is still being created", view->record->name);
}

static gboolean
add_files(WsView *view, const WsPlan *next, const char *commit, GString *patch, GError **error)
{
    g_autoptr(GStrvBuilder) watched = g_strv_builder_new();
    watch(watched, CONFIG_FOLDER);
    watch_plan(watched, view->record->plan);
    watch_plan(watched, next);
    g_auto(GStrv) places = g_strv_builder_end(watched);
    const char *built = find_built_commit(view, error);
    g_autoptr(GPtrArray) changes =
        built == NULL ? NULL
                      : ws_diff(view->store, built, commit, (const char *const *)places,
                                view->task->cancellable, error);
    for (guint i = 0; changes != NULL && i < changes->len; i++) {
        WsChange change = *(const WsChange *)changes->pdata[i];
        change.path += strlen(WS_DISK_SOURCE "/");
        if (change.is_folder || g_strcmp0(change.path, next->config_path) == 0 ||
            (change.kind == WS_CHANGE_MODIFIED && ws_entry_same_file(change.old, change.new)))
            continue;
        g_autofree char *text = ws_patch_format(view->store, &change, error);
        if (text == NULL)
            return FALSE;
        if (g_string_append(patch, text)->len > MAX_PATCH_SIZE)
            return ws_fail(error, WS_ERROR_UNSUPPORTED,
                           "the changes to the config's folder are too big to be shown");
    }
    return changes != NULL;
}

/* The config in use need not be the one in that checkpoint: `up` may have been given a mended one.
 */
static char *
describe_changes(WsView *view, const WsRecord *next, const char *commit, GError **error)
{
    const char *before = view->record->order->config_text;
    const char *after = next->order->config_text;
    g_autoptr(GString) patch = g_string_new(NULL);
    return (g_strcmp0(before, after) == 0 ||
            ws_patch_append_texts(patch, next->order->config_path, before, after, error)) &&
                   add_files(view, next->plan, commit, patch, error)
               ? g_strdup(patch->str)
               : NULL;
}

WsReview *
ws_review_new(WsView *view, const char *commit, const WsReviewRequest *request, GError **error)
{
    const WsTask *task = view->task;
    g_autoptr(WsReview) review = g_new0(WsReview, 1);
    review->source_fd = open(task->core->scratch_folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (review->source_fd < 0)
        return ws_fail_errno_null(error, "cannot make a file in %s", task->core->scratch_folder);
    ws_progress_step(task->progress, "Reading the workspace's source");
    if (!ws_archive_folder(view->store, commit, WS_DISK_SOURCE, review->source_fd,
                           task->cancellable, error) ||
        !plan_next(view, review, request, error) ||
        (review->patch = describe_changes(view, review->record, commit, error)) == NULL)
        return NULL;
    review->digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, review->patch, -1);
    const GPtrArray *warnings = review->record->plan->warnings;
    review->warnings = g_new0(char *, warnings->len + 1);
    for (guint i = 0; i < warnings->len; i++)
        review->warnings[i] = g_strdup(warnings->pdata[i]);
    return g_steal_pointer(&review);
}
