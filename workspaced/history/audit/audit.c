#include "workspaced/history/audit/audit.h"

#include <string.h>

#include "workspaced/history/audit/blame.h"
#include "workspaced/history/audit/packages.h"
#include "workspaced/history/changes.h"

static void
finding_free(gpointer data)
{
    WsAuditFinding *finding = data;
    g_free(finding->path);
    g_free(finding->rule);
    g_free(finding->why);
    g_free(finding);
}

static WsAuditFinding *
finding_new(const WsView *view, const WsSuspect *suspect)
{
    WsAuditFinding finding = {ws_path_from_disk(&view->map, suspect->change->path),
                              g_strdup(suspect->rule->name), g_strdup(suspect->rule->why),
                              suspect->lines != NULL ? suspect->change->kind : WS_CHANGE_MODIFIED,
                              .count = 1};
    return g_memdup2(&finding, sizeof finding);
}

GPtrArray *
ws_audit_commits(const WsView *view, const char *old, const char *new, const char *const *within,
                 GError **error)
{
    g_autoptr(WsSurvey) survey = ws_survey_new(view, old, new, within, error);
    GPtrArray *findings = survey == NULL ? NULL : g_ptr_array_new_with_free_func(finding_free);
    for (guint i = 0; survey != NULL && i < survey->suspects->len; i++) {
        const WsSuspect *suspect = survey->suspects->pdata[i];
        if (suspect->lines != NULL)
            g_ptr_array_add(findings, finding_new(view, suspect));
    }
    return findings;
}

static int
compare_findings(gconstpointer first, gconstpointer second)
{
    const WsAuditFinding *a = *(const WsAuditFinding *const *)first;
    const WsAuditFinding *b = *(const WsAuditFinding *const *)second;
    if (a->is_packaged != b->is_packaged)
        return a->is_packaged ? 1 : -1;
    if (a->checkpoint->number != b->checkpoint->number)
        return a->checkpoint->number > b->checkpoint->number ? 1 : -1;
    int by_rule = a->is_packaged ? strcmp(a->rule, b->rule) : 0;
    return by_rule != 0 ? by_rule : strcmp(a->path, b->path);
}

static gboolean
stands_alone(gpointer item, gpointer data)
{
    WsAuditFinding *finding = item;
    WsAuditFinding **leader = data;
    if (finding->is_packaged && *leader != NULL && (*leader)->is_packaged &&
        (*leader)->checkpoint == finding->checkpoint &&
        g_str_equal((*leader)->rule, finding->rule)) {
        (*leader)->count++;
        return FALSE;
    }
    *leader = finding;
    return TRUE;
}

/* A package's list has no modes, so it says nothing of a setuid bit. A container's image is a whole
 * system, and acts only in that container. */
static gboolean
is_packaged(const WsView *view, WsPackages *packages, const WsSuspect *suspect)
{
    const WsChange *change = suspect->change;
    gboolean is_about_rights = suspect->rule->test == WS_AUDIT_TEST_SETUID ||
                               suspect->rule->test == WS_AUDIT_TEST_CAPABILITIES;
    if (g_str_has_prefix(change->path, WS_DISK_DOCKER "/overlay2/"))
        return TRUE;
    return !is_about_rights && change->new != NULL &&ws_packages_vouch_for(packages, change->path,
                                                                           view->task->cancellable);
}

static GPtrArray *
list_findings(const WsView *view, const WsSurvey *survey, const GPtrArray *blamed)
{
    g_autoptr(WsPackages) packages =
        ws_packages_new(view->store, &view->map, survey->judge.new, survey->changes);
    GPtrArray *findings = g_ptr_array_new_with_free_func(finding_free);
    for (guint i = 0; i < survey->suspects->len; i++) {
        const WsSuspect *suspect = survey->suspects->pdata[i];
        const GPtrArray *checkpoints = blamed->pdata[i];
        gboolean is_vouched_for = checkpoints->len > 0 && is_packaged(view, packages, suspect);
        for (guint j = 0; j < checkpoints->len; j++) {
            WsAuditFinding *finding = finding_new(view, suspect);
            finding->checkpoint = checkpoints->pdata[j];
            finding->is_packaged = is_vouched_for;
            g_ptr_array_add(findings, finding);
        }
    }
    g_ptr_array_sort(findings, compare_findings);
    return findings;
}

GPtrArray *
ws_history_audit(WsView *view, const WsAuditRequest *request, GError **error)
{
    /* If "base" has been purged, all that is not in the image is looked at. */
    WsCheckpoint *from = request->from != NULL
                             ? ws_view_resolve(view, request->from, error)
                             : ws_checkpoints_get_tagged(view->checkpoints, WS_TAG_BASE);
    WsCheckpoint *to = from == NULL && request->from != NULL
                           ? NULL
                           : ws_view_resolve_end(view, request->to, "Before an audit", error);
    const char *old = to == NULL ? NULL : ws_view_commit(view, from, error);
    const char *new = old == NULL ? NULL : ws_view_commit(view, to, error);
    g_autoptr(WsSurvey) survey = new == NULL ? NULL : ws_survey_new(view, old, new, NULL, error);
    g_autoptr(GPtrArray) blamed = survey == NULL ? NULL : ws_blame(view, survey, from, to, error);
    if (blamed == NULL)
        return NULL;
    GPtrArray *findings = list_findings(view, survey, blamed);
    if (!request->lists_all)
        ws_array_filter(findings, stands_alone, &(WsAuditFinding *){NULL});
    return findings;
}
