#include "workspaced/history/audit/rules.h"

#include <string.h>

#include "common/error.h"
#include "common/json.h"
#include "common/text.h"

#define PATH_VARIABLE "$PATH"

static void
rule_free(WsAuditRule *rule)
{
    g_free(rule->name);
    g_free(rule->why);
    g_clear_pointer(&rule->ignoring, g_regex_unref);
    g_ptr_array_unref(rule->paths);
    g_ptr_array_unref(rule->folders);
    g_ptr_array_unref(rule->exceptions);
    g_free(rule);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsAuditRule, rule_free)

GPtrArray *
ws_audit_rules_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)rule_free);
}

static void
add_pattern(GPtrArray *patterns, const char *start, const char *rest)
{
    g_autofree char *bytes = g_strconcat(start, rest, NULL);
    g_autofree char *text = ws_text_encode(bytes);
    g_ptr_array_add(patterns, g_pattern_spec_new(text));
}

static GPtrArray *
read_patterns(WsJsonReader *reader, const char *key, const char *const *program_folders)
{
    GPtrArray *patterns = g_ptr_array_new_with_free_func((GDestroyNotify)g_pattern_spec_free);
    g_auto(GStrv) texts = ws_json_read_strv(reader, key);
    for (GStrv text = texts; text != NULL && *text != NULL; text++) {
        if (!g_str_has_prefix(*text, PATH_VARIABLE)) {
            add_pattern(patterns, "", *text);
            continue;
        }
        for (const char *const *folder = program_folders; *folder != NULL; folder++)
            add_pattern(patterns, *folder, *text + strlen(PATH_VARIABLE));
    }
    return patterns;
}

static GPtrArray *
read_folders(WsJsonReader *reader)
{
    GPtrArray *patterns = g_ptr_array_new_with_free_func((GDestroyNotify)g_pattern_spec_free);
    g_auto(GStrv) texts = ws_json_read_strv(reader, "paths");
    for (GStrv text = texts; text != NULL && *text != NULL; text++) {
        for (char *slash; (slash = strrchr(*text, '/')) != NULL;) {
            *slash = '\0';
            const char *last = strrchr(*text, '/');
            if (last != NULL && strchr(last, '*') == NULL)
                add_pattern(patterns, "", *text);
        }
    }
    return patterns;
}

static gboolean
set_kinds(WsAuditRule *rule, GStrv names, GError **error)
{
    rule->kinds = names == NULL ? 1U << WS_CHANGE_ADDED | 1U << WS_CHANGE_MODIFIED : 0;
    for (; names != NULL && *names != NULL; names++) {
        WsChangeKind kind = 0;
        while (kind < WS_CHANGE_KIND_COUNT && !g_str_equal(*names, ws_change_kind_name(kind)))
            kind++;
        if (kind == WS_CHANGE_KIND_COUNT)
            return ws_fail(error, WS_ERROR_INVALID,
                           "\"when\" can have only added, modified and deleted");
        rule->kinds |= 1U << kind;
    }
    return TRUE;
}

static gboolean
set_test(WsAuditRule *rule, const char *name, GError **error)
{
    static const char *const names[WS_AUDIT_TEST_COUNT] = {[WS_AUDIT_TEST_SETUID] = "setuid",
                                                           [WS_AUDIT_TEST_CAPABILITIES] =
                                                               "capabilities",
                                                           [WS_AUDIT_TEST_SHADOWS] = "shadows"};
    while (rule->test < WS_AUDIT_TEST_COUNT && g_strcmp0(name, names[rule->test]) != 0)
        rule->test++;
    return rule->test < WS_AUDIT_TEST_COUNT ||
           ws_fail(error, WS_ERROR_INVALID, "\"test\" must be setuid, capabilities or shadows");
}

static gboolean
set_ignoring(WsAuditRule *rule, const char *pattern, GError **error)
{
    g_autoptr(GError) failure = NULL;
    return pattern == NULL ||
           (rule->ignoring = g_regex_new(pattern, G_REGEX_RAW, 0, &failure)) != NULL ||
           ws_fail(error, WS_ERROR_INVALID, "\"ignoring\": %s", failure->message);
}

static WsAuditRule *
read_rule(json_object *object, const char *const *program_folders, GError **error)
{
    g_auto(WsJsonReader) reader = ws_json_reader(object);
    ws_json_require(&reader, "name");
    ws_json_require(&reader, "paths");
    g_autoptr(WsAuditRule) rule = g_new(WsAuditRule, 1);
    *rule = (WsAuditRule){.name = ws_json_read_string(&reader, "name"),
                          .why = ws_json_read_string(&reader, "why"),
                          .paths = read_patterns(&reader, "paths", program_folders),
                          .folders = read_folders(&reader),
                          .exceptions = read_patterns(&reader, "except", program_folders)};
    if (rule->why == NULL)
        rule->why = g_strdup("a rule of this host names it");
    g_auto(GStrv) kinds = ws_json_read_strv(&reader, "when");
    g_autofree char *test = ws_json_read_string(&reader, "test");
    g_autofree char *ignoring = ws_json_read_string(&reader, "ignoring");
    ws_json_refuse_unread(&reader);
    return ws_json_reader_finish(&reader, error) && set_kinds(rule, kinds, error) &&
                   set_test(rule, test, error) && set_ignoring(rule, ignoring, error)
               ? g_steal_pointer(&rule)
               : NULL;
}

static gboolean
disable(GPtrArray *rules, GStrv names, GError **error)
{
    for (; names != NULL && *names != NULL; names++) {
        guint before = rules->len;
        for (guint i = before; i-- > 0;) {
            if (g_str_equal(((const WsAuditRule *)rules->pdata[i])->name, *names))
                g_ptr_array_remove_index(rules, i);
        }
        if (rules->len == before)
            return ws_fail(error, WS_ERROR_INVALID, "\"disable\": there is no rule \"%s\"", *names);
    }
    return TRUE;
}

static gboolean
read_rules(GPtrArray *rules, json_object *object, const char *const *program_folders,
           GError **error)
{
    g_auto(WsJsonReader) reader = ws_json_reader(object);
    g_auto(GStrv) disabled = ws_json_read_strv(&reader, "disable");
    json_object *array = ws_json_read_member(&reader, "rules", json_type_array);
    ws_json_refuse_unread(&reader);
    if (!ws_json_reader_finish(&reader, error) || !disable(rules, disabled, error))
        return FALSE;
    for (gsize i = 0; array != NULL && i < json_object_array_length(array); i++) {
        WsAuditRule *rule = read_rule(json_object_array_get_idx(array, i), program_folders, error);
        if (rule == NULL) {
            g_prefix_error(error, "rule %u: ", (guint)i + 1);
            return FALSE;
        }
        g_ptr_array_add(rules, rule);
    }
    return TRUE;
}

gboolean
ws_audit_rules_load(GPtrArray *rules, const char *path, const char *const *program_folders,
                    GError **error)
{
    g_autofree char *text = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &text, &size, error))
        return FALSE;
    g_autoptr(json_object) object = ws_json_parse_file(text, size, error);
    if (object != NULL && read_rules(rules, object, program_folders, error))
        return TRUE;
    g_prefix_error(error, "%s: ", path);
    return FALSE;
}

static gboolean
matches_any(const GPtrArray *patterns, const char *path)
{
    for (guint i = 0; i < patterns->len; i++) {
        if (g_pattern_spec_match_string(patterns->pdata[i], path))
            return TRUE;
    }
    return FALSE;
}

gboolean
ws_audit_rule_covers(const WsAuditRule *rule, const char *path, gboolean is_link)
{
    gboolean hides_folder =
        is_link && rule->test == WS_AUDIT_TEST_ANY && matches_any(rule->folders, path);
    return (hides_folder || matches_any(rule->paths, path)) && !matches_any(rule->exceptions, path);
}
