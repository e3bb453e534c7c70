#include "devcontainer/feature-set.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "devcontainer/docker.h"
#include "devcontainer/environment.h"
#include "devcontainer/feature-options.h"
#include "devcontainer/feature-order.h"

#define MAX_WARNINGS 50
#define TOO_MANY "there are more than %d Features, with those that they depend on"

typedef struct {
    const WsFeatureQuery *query;
    WsFeatureSet *set;
} Resolver;

static void
step_free(WsFeatureStep *step)
{
    g_clear_pointer(&step->reference, ws_feature_reference_free);
    g_strfreev(step->options);
    g_ptr_array_unref(step->needs);
    g_free(step);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsFeatureStep, step_free)

static void
take_warning(const Resolver *self, char *warning)
{
    if (self->set->warnings->len < MAX_WARNINGS)
        g_ptr_array_add(self->set->warnings, warning);
    else
        g_free(warning);
}

static const WsFeature *
load(const Resolver *self, const WsFeatureReference *reference, GError **error)
{
    const WsFeatureLock *lock = self->query->lock;
    gboolean is_lockable = lock != NULL && (reference->kind == WS_FEATURE_OCI ||
                                            reference->kind == WS_FEATURE_TARBALL);
    const char *locked = is_lockable ? ws_feature_lock_find(lock, reference) : NULL;
    const char *digest = reference->digest != NULL ? reference->digest : locked;
    g_autofree char *full = ws_feature_reference_format(reference);
    g_autofree char *key = g_strjoin(" ", full, locked, NULL);
    WsFeature *known = g_hash_table_lookup(self->set->features, key);
    if (known != NULL)
        return known;
    if (g_hash_table_size(self->set->features) == WS_MAX_FEATURES)
        return ws_fail_null(error, WS_ERROR_INVALID, TOO_MANY, WS_MAX_FEATURES);

    g_autoptr(WsFeature) feature = self->query->load(reference, digest, self->query->data, error);
    if (feature == NULL) {
        if (locked != NULL)
            g_prefix_error(error, "%s holds it at %s: ", ws_feature_lock_file(lock), locked);
        return NULL;
    }
    if (locked != NULL && !g_str_equal(feature->digest, locked))
        return ws_fail_null(error, WS_ERROR_CORRUPT,
                            "its digest is %s, but %s has %s; if you trust the change, update "
                            "that file",
                            feature->digest, ws_feature_lock_file(lock), locked);
    if (is_lockable && digest == NULL)
        take_warning(self, g_strdup_printf("the Feature %s is not in %s, and so was not verified",
                                           reference->text, ws_feature_lock_file(lock)));
    g_hash_table_insert(self->set->features, g_steal_pointer(&key), feature);
    return g_steal_pointer(&feature);
}

static int
compare_options(const void *a, const void *b)
{
    return ws_feature_option_compare(*(const char *const *)a, *(const char *const *)b);
}

/* Two folders with the same files are still two Features. */
static WsFeatureStep *
find_same(const GPtrArray *steps, const WsFeatureStep *step)
{
    for (guint i = 0; i < steps->len; i++) {
        WsFeatureStep *other = steps->pdata[i];
        if (g_str_equal(other->feature->digest, step->feature->digest) &&
            g_strv_equal((const char *const *)other->options, (const char *const *)step->options) &&
            (step->reference->kind != WS_FEATURE_LOCAL ||
             g_str_equal(other->reference->name, step->reference->name)))
            return other;
    }
    return NULL;
}

static void
warn_of_doubts(const Resolver *self, const WsFeatureStep *step, const char *place)
{
    const char *text = step->reference->text;
    if (step->feature->is_deprecated)
        take_warning(self, g_strdup_printf("%s: the Feature %s is deprecated", place, text));
    g_auto(GStrv) doubts =
        ws_feature_options_check(step->feature, (const char *const *)step->options);
    for (GStrv doubt = doubts; *doubt != NULL; doubt++)
        take_warning(self, g_strdup_printf("%s: the Feature %s %s; it was passed on all the same",
                                           place, text, *doubt));
}

static gboolean add_all(const Resolver *self, const GPtrArray *requests, GPtrArray *needs,
                        GError **error);

/* Takes @taken, and gives the step of the set that stands for it. */
static WsFeatureStep *
add(const Resolver *self, WsFeatureStep *taken, const char *place, GError **error)
{
    g_autoptr(WsFeatureStep) step = taken;
    if ((step->feature = load(self, step->reference, error)) == NULL) {
        g_prefix_error(error, "%s: cannot get the Feature %s: ", place, step->reference->text);
        return NULL;
    }
    qsort(step->options, g_strv_length(step->options), sizeof(char *), compare_options);
    WsFeatureStep *same = find_same(self->set->steps, step);
    if (same != NULL)
        return same;
    if (self->set->steps->len == WS_MAX_FEATURES)
        return ws_fail_null(error, WS_ERROR_INVALID, "%s: " TOO_MANY, place, WS_MAX_FEATURES);

    warn_of_doubts(self, step, place);
    g_ptr_array_add(self->set->steps, g_steal_pointer(&step));
    return add_all(self, taken->feature->depends_on, taken->needs, error) ? taken : NULL;
}

/* An old id such as "maven" is only an option of its successor, which may be there already. */
static void
fold_old_id(GPtrArray *steps, guint index)
{
    WsFeatureStep *old = steps->pdata[index];
    WsFeatureStep *host = old;
    for (guint i = 0; host == old && i < steps->len; i++) {
        WsFeatureStep *other = steps->pdata[i];
        if (other != NULL && other->reference->option == NULL &&
            g_str_equal(other->reference->name, old->reference->name))
            host = other;
    }
    g_autofree char *option = g_strconcat(old->reference->option, "=true", NULL);
    old->reference->option = NULL;
    g_clear_pointer(&old->options, g_strfreev);
    ws_env_overlay(&host->options, (const char *[]){option, NULL});
    if (host != old)
        step_free(g_steal_pointer(&steps->pdata[index]));
}

static void
step_free_unless_null(gpointer step)
{
    if (step != NULL)
        step_free(step);
}

/* A step for each of @requests, with no Feature yet; NULL for one that another has taken in. */
static GPtrArray *
parse_requests(const Resolver *self, const GPtrArray *requests, GError **error)
{
    if (requests->len > WS_MAX_FEATURES)
        return ws_fail_null(error, WS_ERROR_INVALID, TOO_MANY, WS_MAX_FEATURES);
    g_autoptr(GPtrArray) steps = g_ptr_array_new_with_free_func(step_free_unless_null);
    for (guint i = 0; i < requests->len; i++) {
        const WsFeatureRequest *request = requests->pdata[i];
        WsFeatureStep *step = g_new0(WsFeatureStep, 1);
        g_ptr_array_add(steps, step);
        step->needs = g_ptr_array_new();
        step->options = g_strdupv(request->options);
        step->reference =
            ws_feature_reference_parse(request->reference, self->query->config_path, error);
        if (step->reference == NULL) {
            g_prefix_error(error, "%s: ", request->place);
            return NULL;
        }
    }
    for (guint i = 0; i < steps->len; i++) {
        if (((const WsFeatureStep *)steps->pdata[i])->reference->option != NULL)
            fold_old_id(steps, i);
    }
    return g_steal_pointer(&steps);
}

static gboolean
add_all(const Resolver *self, const GPtrArray *requests, GPtrArray *needs, GError **error)
{
    g_autoptr(GPtrArray) steps = parse_requests(self, requests, error);
    for (guint i = 0; steps != NULL && i < steps->len; i++) {
        WsFeatureStep *step = steps->pdata[i];
        if (step == NULL)
            continue;
        if (ws_docker_feature_of(step->reference->text) != WS_DOCKER_FEATURE_NONE) {
            self->set->needs_docker = TRUE;
            continue;
        }
        const WsFeatureRequest *request = requests->pdata[i];
        step = add(self, g_steal_pointer(&steps->pdata[i]), request->place, error);
        if (step == NULL)
            return FALSE;
        g_ptr_array_add(needs, step);
    }
    return steps != NULL;
}

WsFeatureSet *
ws_feature_set_resolve(const WsFeatureQuery *query, GError **error)
{
    g_autoptr(WsFeatureSet) set = g_new0(WsFeatureSet, 1);
    set->steps = g_ptr_array_new_with_free_func((GDestroyNotify)step_free);
    set->warnings = g_ptr_array_new_with_free_func(g_free);
    set->features =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)ws_feature_free);
    g_autoptr(GPtrArray) requested = g_ptr_array_new();
    if (!add_all(&(Resolver){query, set}, query->requests, requested, error) ||
        !ws_feature_set_order(set, query, error))
        return NULL;
    return g_steal_pointer(&set);
}

void
ws_feature_set_free(WsFeatureSet *set)
{
    g_ptr_array_unref(set->steps);
    g_ptr_array_unref(set->warnings);
    g_hash_table_unref(set->features);
    g_free(set);
}
