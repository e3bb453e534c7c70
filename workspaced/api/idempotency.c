#include "workspaced/api/idempotency.h"

#include <string.h>

#include "common/fd.h"
#include "workspaced/api/routes.h"
#include "workspaced/core/attempts.h"
#include "workspaced/core/operations.h"
#include "workspaced/core/turn.h"

#define KEY_HEADER "Idempotency-Key"
#define MAX_KEY_LENGTH 255

/* One that is under way, which holds its key against all others. */
typedef WsAttempt Claim;

static WsMonitor claims_monitor;
static GList *claims;

static int
compare_keys(gconstpointer first, gconstpointer second)
{
    const WsAttempt *a = first;
    const WsAttempt *b = second;
    return !g_str_equal(a->user, b->user) || !g_str_equal(a->key, b->key);
}

static gboolean
try_to_claim(gpointer claim)
{
    if (g_list_find_custom(claims, claim, compare_keys) != NULL)
        return FALSE;
    claims = g_list_prepend(claims, claim);
    return TRUE;
}

static void
claim_free(Claim *claim)
{
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&claims_monitor);
    claims = g_list_remove(claims, claim);
    ws_attempt_free(claim);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Claim, claim_free)

static gboolean
names_uploads(const char *key)
{
    return g_strv_contains((const char *[]){"upload", "image_upload", "parcels", NULL}, key);
}

static void
digest_text(GChecksum *checksum, const char *text)
{
    g_checksum_update(checksum, (const guchar *)text, (gssize)strlen(text) + 1);
}

/* A repetition may have new uploads and fresh logins, and its keys in another order. */
static char *
digest_request(const WsRequest *request)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    digest_text(checksum, request->route);
    digest_text(checksum, request->name != NULL ? request->name : "");
    json_object *body = request->body.object;
    g_autoptr(GList) keys = NULL;
    if (body != NULL) {
        json_object_object_foreach(body, key, value)
        {
            if (value != NULL && !g_str_equal(key, "registry_logins"))
                keys = g_list_prepend(keys, key);
        }
    }
    keys = g_list_sort(keys, (GCompareFunc)strcmp);
    for (const GList *key = keys; key != NULL; key = key->next) {
        digest_text(checksum, key->data);
        if (!names_uploads(key->data))
            digest_text(checksum,
                        json_object_to_json_string(json_object_object_get(body, key->data)));
    }
    return g_strdup(g_checksum_get_string(checksum));
}

static gboolean
check_key(const char *key, GError **error)
{
    gsize length = 0;
    while (g_ascii_isprint(key[length]))
        length++;
    return (key[length] == '\0' && length > 0 && length <= MAX_KEY_LENGTH) ||
           ws_fail(error, WS_ERROR_INVALID, "an " KEY_HEADER " has 1 to %d characters of ASCII",
                   MAX_KEY_LENGTH);
}

/* Also waits until what an earlier daemon left half made has been removed. */
static Claim *
claim_key(const WsRequest *request, const char *key, GError **error)
{
    WsAttempt wanted = {.user = g_strdup(request->caller->user),
                        .key = g_strdup(key),
                        .digest = digest_request(request)};
    g_autoptr(Claim) claim = g_memdup2(&wanted, sizeof wanted);
    return check_key(key, error) &&
                   ws_monitor_await(&claims_monitor, try_to_claim, claim, WS_FOREVER,
                                    request->task.cancellable, error) &&
                   ws_turn_await_recoveries(&request->task, error)
               ? g_steal_pointer(&claim)
               : NULL;
}

/* The attempt before, and its workspace. Either may be NULL. */
typedef struct {
    WsAttempt *attempt;
    WsRecord *record;
} Earlier;

static void
earlier_clear(Earlier *earlier)
{
    g_clear_pointer(&earlier->attempt, ws_attempt_free);
    g_clear_pointer(&earlier->record, ws_record_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Earlier, earlier_clear)

/* One that failed and left nothing does not count. */
static gboolean
find_earlier(WsCatalog *catalog, const Claim *claim, Earlier *out_earlier, GError **error)
{
    if (!ws_attempt_find(catalog, claim->user, claim->key, &out_earlier->attempt, error))
        return FALSE;
    const WsAttempt *attempt = out_earlier->attempt;
    if (attempt == NULL)
        return TRUE;
    g_autoptr(GError) absence = NULL;
    out_earlier->record = ws_record_load(catalog, attempt->workspace_id, &absence);
    if (absence != NULL && !g_error_matches(absence, WS_ERROR, WS_ERROR_NOT_FOUND)) {
        g_propagate_error(error, g_steal_pointer(&absence));
        return FALSE;
    }
    if (absence != NULL && !attempt->is_done) {
        earlier_clear(out_earlier);
        return TRUE;
    }
    if (!g_str_equal(attempt->digest, claim->digest))
        return ws_fail(error, WS_ERROR_INVALID,
                       "this " KEY_HEADER " was used for another request; give each its own");
    return absence == NULL ||
           ws_fail(error, WS_ERROR_CONFLICT,
                   "the workspace of this " KEY_HEADER " has been deleted; give a new key");
}

/* The work is done even if that cannot be noted. */
static void
note_done(WsCatalog *catalog, WsAttempt *attempt)
{
    g_autoptr(GError) error = NULL;
    attempt->is_done = TRUE;
    if (!ws_attempt_save(catalog, attempt, &error))
        g_warning("Cannot note the outcome for an " KEY_HEADER ": %s", error->message);
}

static void
drop_upload(const WsRequest *request, const char *id)
{
    G_GNUC_UNUSED ws_autofd int fd =
        id != NULL ? ws_uploads_take(request->api->uploads, request->caller->user, id, NULL) : -1;
}

/* Else they would count against the user's quota until they expire. */
static void
drop_uploads(const WsRequest *request)
{
    g_auto(WsJsonReader) body = ws_json_reader(request->body.object);
    g_autofree char *source = ws_json_read_string(&body, "upload");
    g_autofree char *image = ws_json_read_string(&body, "image_upload");
    g_auto(GStrv) parcels = ws_json_read_strv(&body, "parcels");
    drop_upload(request, source);
    drop_upload(request, image);
    for (GStrv parcel = parcels; parcel != NULL && *parcel != NULL; parcel++)
        drop_upload(request, *parcel);
}

/* The caller may no longer be the admin who made it for another. */
static json_object *
repeat_workspace(WsRequest *request, const Earlier *earlier, WsHandler finish, GError **error)
{
    WsCatalog *catalog = request->api->core->catalog;
    g_autofree char *reference = ws_name_relative(request->caller->user, earlier->record->name);
    g_free(request->name);
    request->name = ws_rights_resolve(catalog, request->caller, WS_RIGHT_OWN, reference, error);
    if (request->name == NULL)
        return NULL;
    drop_uploads(request);
    ws_request_set_header(request, "Idempotent-Replayed", "true");
    if (earlier->attempt->is_done)
        return ws_route_status(request, error);
    json_object *result = finish(request, error);
    if (result != NULL)
        note_done(catalog, earlier->attempt);
    return result;
}

/* The id is noted before a workspace has it, so no crash leaves one that its key does not find. */
json_object *
ws_make_workspace_once(WsRequest *request, WsHandler make, WsHandler finish, GError **error)
{
    const char *key = ws_request_header(request, KEY_HEADER);
    if (key == NULL)
        return make(request, error);
    WsCatalog *catalog = request->api->core->catalog;
    g_autoptr(Claim) claim = claim_key(request, key, error);
    g_auto(Earlier) earlier = {0};
    if (claim == NULL || !find_earlier(catalog, claim, &earlier, error))
        return NULL;
    if (earlier.attempt != NULL)
        return repeat_workspace(request, &earlier, finish, error);
    claim->workspace_id = g_uuid_string_random();
    request->new_id = g_strdup(claim->workspace_id);
    json_object *result = ws_attempt_save(catalog, claim, error) ? make(request, error) : NULL;
    if (result != NULL)
        note_done(catalog, claim);
    return result;
}

/* A guest that has not answered may have started the job all the same. */
static gboolean
may_have_worked(const GError *failure)
{
    return g_error_matches(failure, WS_ERROR, WS_ERROR_TIMED_OUT) ||
           g_error_matches(failure, WS_ERROR, WS_ERROR_UNAVAILABLE);
}

static json_object *
make_item(WsRequest *request, Claim *claim, WsHandler make, GError **error)
{
    WsCatalog *catalog = request->api->core->catalog;
    g_autoptr(WsRecord) record = ws_record_find(catalog, request->name, error);
    claim->workspace_id = record != NULL ? g_strdup(record->id) : NULL;
    if (record == NULL || !ws_attempt_save(catalog, claim, error))
        return NULL;
    json_object *result = make(request, error);
    g_autoptr(GError) failure = NULL;
    if (result != NULL) {
        claim->item = g_strdup(json_object_get_string(json_object_object_get(result, "id")));
        note_done(catalog, claim);
    } else if (!may_have_worked(*error) && !ws_attempt_delete(catalog, claim, &failure)) {
        g_warning("Cannot free an " KEY_HEADER ": %s", failure->message);
    }
    return result;
}

json_object *
ws_make_item_once(WsRequest *request, WsHandler make, WsHandler recall, GError **error)
{
    const char *key = ws_request_header(request, KEY_HEADER);
    if (key == NULL)
        return make(request, error);
    g_autoptr(Claim) claim = claim_key(request, key, error);
    g_auto(Earlier) earlier = {0};
    if (claim == NULL || !find_earlier(request->api->core->catalog, claim, &earlier, error))
        return NULL;
    if (earlier.attempt == NULL)
        return make_item(request, claim, make, error);
    if (!earlier.attempt->is_done)
        return ws_fail_null(
            error, WS_ERROR_CONFLICT,
            "the request with this " KEY_HEADER
            " was cut short, and may have been carried out; look, then give a new key");
    request->item = g_strdup(earlier.attempt->item);
    ws_request_set_header(request, "Idempotent-Replayed", "true");
    return recall(request, error);
}
