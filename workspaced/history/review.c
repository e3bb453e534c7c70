#include "workspaced/history/review.h"

#include <string.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/files.h"
#include "common/protocol.h"
#include "devcontainer/names.h"
#include "devcontainer/order.h"
#include "snapshots/archive.h"
#include "snapshots/patch.h"
#include "workspaced/history/changes.h"

#define CONFIG_FOLDER ".devcontainer"
#define MAX_PATCH_SIZE (4 * 1024 * 1024)

void
ws_review_free(WsReview *review)
{
    g_clear_pointer(&review->record, ws_record_free);
    ws_fd_clear(&review->source_fd);
    g_free(review->commit);
    g_strfreev(review->places);
    g_free(review->patch);
    g_free(review->digest);
    g_strfreev(review->warnings);
    g_free(review);
}

static void
replace(char **field, const char *value)
{
    char *copy = g_strdup(value); /* it may be the old one */
    g_free(*field);
    *field = copy;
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

typedef struct {
    WsTree *tree;
    GStrvBuilder *places;
} Watch;

/* Both @path, and where its links lead, as a build follows those. */
static void
watch(const Watch *self, const char *path)
{
    static const WsPathMap source_alone = {{"/source"}, "/source", NULL, FALSE};
    if (path == NULL)
        return;
    g_autofree char *written = g_canonicalize_filename(path, WS_DISK_SOURCE);
    g_autofree char *real = ws_path_to_disk(&source_alone, self->tree, path, TRUE, NULL);
    if (g_str_has_prefix(written, WS_DISK_SOURCE "/"))
        g_strv_builder_add(self->places, written);
    if (real != NULL && g_str_has_prefix(real, WS_DISK_SOURCE "/"))
        g_strv_builder_add(self->places, real);
}

static void
watch_all(const Watch *self, GStrv paths)
{
    for (; paths != NULL && *paths != NULL; paths++)
        watch(self, *paths);
}

static void
watch_build(const Watch *self, const WsBuild *build)
{
    watch(self, build != NULL ? build->dockerfile : NULL);
}

static void
watch_plan(const Watch *self, const WsPlan *plan)
{
    g_autofree char *folder =
        g_path_get_dirname(plan->config_path != NULL ? plan->config_path : "");
    watch(self, folder);
    watch_build(self, plan->build);
    watch_all(self, plan->env_files);
    for (guint i = 0; i < plan->features->len; i++) {
        const char *reference = ((const WsFeatureRequest *)plan->features->pdata[i])->reference;
        g_autofree char *path = g_build_filename(folder, reference, NULL);
        watch(self, reference[0] == '.' ? path : NULL);
    }
    const WsCompose *compose = plan->compose;
    watch_all(self, compose != NULL ? compose->files : NULL);
    for (guint i = 0; compose != NULL && compose->services != NULL && i < compose->services->len;
         i++)
        watch_build(self, ((const WsService *)compose->services->pdata[i])->build);
}

static GStrv
list_places(const WsView *view, const WsReview *review, GError **error)
{
    g_autoptr(WsTree) tree = ws_tree_open(view->store, review->commit, error);
    if (tree == NULL)
        return NULL;
    g_autoptr(GStrvBuilder) places = g_strv_builder_new();
    Watch self = {tree, places};
    watch_all(&self, (char *[]){CONFIG_FOLDER, ".devcontainer-lock.json", NULL});
    watch_plan(&self, view->record->plan);
    watch_plan(&self, review->record->plan);
    return g_strv_builder_end(places);
}

static gboolean
is_edit(gpointer item, gpointer unused)
{
    const WsChange *change = item;
    return !change->is_folder &&
           !(change->kind == WS_CHANGE_MODIFIED && ws_entry_same_file(change->old, change->new));
}

static GPtrArray *
find_edits(const WsView *view, const WsReview *review, const char *old, const char *new,
           GError **error)
{
    GPtrArray *changes = ws_diff(view->store, old, new, (const char *const *)review->places,
                                 view->task->cancellable, error);
    if (changes != NULL)
        ws_array_filter(changes, is_edit, NULL);
    return changes;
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
add_files(WsView *view, const WsReview *review, GString *patch, GChecksum *digest, GError **error)
{
    const char *built = find_built_commit(view, error);
    g_autoptr(GPtrArray) changes =
        built == NULL ? NULL : find_edits(view, review, built, review->commit, error);
    for (guint i = 0; changes != NULL && i < changes->len; i++) {
        WsChange change = *(const WsChange *)changes->pdata[i];
        change.path += strlen(WS_DISK_SOURCE "/");
        if (g_strcmp0(change.path, review->record->plan->config_path) == 0)
            continue;
        g_autofree char *text = ws_patch_format(view->store, &change, error);
        if (text == NULL)
            return FALSE;
        if (change.new != NULL)
            g_checksum_update(digest, (const guchar *)change.new->object, -1);
        if (g_string_append(patch, text)->len > MAX_PATCH_SIZE)
            return ws_fail(error, WS_ERROR_UNSUPPORTED,
                           "the changes to the config's folder are too big to be shown");
    }
    return changes != NULL;
}

/* The config in use need not be the one in that checkpoint: `up` may have been given a mended one.
 */
static gboolean
describe_changes(WsView *view, WsReview *review, GError **error)
{
    const WsOrder *next = review->record->order;
    const char *before = view->record->order->config_text;
    g_autoptr(GString) patch = g_string_new(NULL);
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
    if ((g_strcmp0(before, next->config_text) != 0 &&
         !ws_patch_append_texts(patch, next->config_path, before, next->config_text, error)) ||
        !add_files(view, review, patch, digest, error))
        return FALSE;
    g_checksum_update(digest, (const guchar *)patch->str, (gssize)patch->len);
    review->patch = g_strdup(patch->str);
    review->digest = g_strdup(g_checksum_get_string(digest));
    return TRUE;
}

WsReview *
ws_review_new(WsView *view, const char *commit, const WsReviewRequest *request, GError **error)
{
    const WsTask *task = view->task;
    g_autoptr(WsReview) review = g_new0(WsReview, 1);
    review->commit = g_strdup(commit);
    review->source_fd = ws_open_unnamed_file(task->core->scratch_folder, error);
    if (review->source_fd < 0)
        return NULL;
    ws_progress_step(task->progress, "Reading the workspace's source");
    if (!ws_archive_folder(view->store, commit, WS_DISK_SOURCE, review->source_fd,
                           task->cancellable, error) ||
        !plan_next(view, review, request, error) ||
        (review->places = list_places(view, review, error)) == NULL ||
        !describe_changes(view, review, error))
        return NULL;
    const GPtrArray *warnings = review->record->plan->warnings;
    review->warnings = g_new0(char *, warnings->len + 1);
    for (guint i = 0; i < warnings->len; i++)
        review->warnings[i] = g_strdup(warnings->pdata[i]);
    return g_steal_pointer(&review);
}

gboolean
ws_review_check_current(const WsView *view, const WsReview *review, const char *commit,
                        GError **error)
{
    g_autoptr(GPtrArray) changes = find_edits(view, review, review->commit, commit, error);
    if (changes == NULL || changes->len == 0)
        return changes != NULL;
    const char *place = ((const WsChange *)changes->pdata[0])->path;
    return ws_fail(error, WS_ERROR_CONFLICT,
                   "%s has changed during the build; run the command once more",
                   place + strlen(WS_DISK_SOURCE "/"));
}
