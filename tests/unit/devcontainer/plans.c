#include "tests/unit/devcontainer/plans.h"

char *
requote(const char *text)
{
    return text == NULL ? NULL : g_strdelimit(g_strdup(text), "'", '"');
}

WsPlan *
try_plan(const char *config, WsPlanInput input, GError **error)
{
    g_autofree char *text = requote(config);
    input.config_text = text;
    if (input.config_path == NULL && config != NULL)
        input.config_path = "c.json";
    if (input.local_folder == NULL)
        input.local_folder = "/home/me/app";
    if (input.folder_name == NULL)
        input.folder_name = "app";
    return ws_plan_new(&input, error);
}

WsPlan *
plan_with(const char *config, WsPlanInput input)
{
    g_autoptr(GError) error = NULL;
    WsPlan *plan = try_plan(config, input, &error);
    assert_no_error(error);
    assert_non_null(plan);
    return plan;
}

WsPlan *
plan_of(const char *config)
{
    return plan_with(config, (WsPlanInput){.image = "base"});
}

void
apply_label(WsPlan *plan, const char *label)
{
    g_autofree char *text = requote(label);
    assert_true(ws_plan_apply_image(plan, &(WsImageFacts){.metadata = text}, NULL));
}

static void
assert_starts(const char *text, const char *start)
{
    g_autofree char *expected = g_strdup(start);
    g_autofree char *actual = g_strndup(text, strlen(start));
    assert_string_equal(g_strdelimit(actual, "\"", '\''), g_strdelimit(expected, "\"", '\''));
}

void
assert_refused(const char *config, WsErrorCode code, const char *start)
{
    g_autoptr(GError) error = NULL;
    if (try_plan(config, (WsPlanInput){0}, &error) != NULL)
        fail_msg("%s was accepted", config);
    assert_non_null(error);
    assert_starts(error->message, start);
    assert_int_equal(error->code, code);
}

void
assert_warnings(const WsPlan *plan, const char *const *starts)
{
    guint count = starts == NULL ? 0 : g_strv_length((GStrv)starts);
    for (guint i = 0; i < plan->warnings->len; i++) {
        if (i < count)
            assert_starts(plan->warnings->pdata[i], starts[i]);
        else
            fail_msg("unexpected warning: %s", (char *)plan->warnings->pdata[i]);
    }
    assert_int_equal(plan->warnings->len, count);
}

void
assert_environment(const WsPlan *plan, const char *const *defaults, const char *expected)
{
    g_auto(GStrv) env = ws_plan_environment(plan, defaults, NULL);
    g_autofree char *actual = g_strjoinv(" ", env);
    assert_string_equal(actual, expected);
}

static void
append_step(GString *text, const GPtrArray *step)
{
    for (guint i = 0; i < step->len; i++) {
        const WsCommand *command = step->pdata[i];
        g_autofree char *words = g_strjoinv("|", command->argv);
        g_string_append(text, i > 0 ? " & " : "");
        if (command->label != NULL)
            g_string_append_printf(text, "%s: ", command->label);
        g_string_append(text, words);
    }
}

void
assert_hook(const WsPlan *plan, WsHook hook, const char *expected)
{
    g_autoptr(GString) actual = g_string_new(NULL);
    for (guint i = 0; i < plan->hooks[hook]->len; i++) {
        const GPtrArray *step = plan->hooks[hook]->pdata[i];
        assert_int_not_equal(step->len, 0);
        append_step(g_string_append(actual, i > 0 ? "; " : ""), step);
    }
    assert_string_equal(actual->str, expected);
}

void
assert_items(GStrv list, const char *expected)
{
    g_autofree char *actual = g_strjoinv("|", list);
    assert_string_equal(actual, expected);
}

void
assert_mounted(const WsPlan *plan, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < plan->mounts->len; i++) {
        const WsMount *mount = plan->mounts->pdata[i];
        g_string_append_printf(text, "%s%s:%s:%s%s", i > 0 ? " " : "",
                               ws_mount_kind_name(mount->kind),
                               mount->place != NULL ? mount->place : "", mount->target,
                               mount->is_read_only ? ":ro" : "");
    }
    g_autoptr(GRegex) hash = g_regex_new("[0-9a-f]{16}", 0, 0, NULL);
    g_autofree char *actual = g_regex_replace_literal(hash, text->str, -1, 0, "#", 0, NULL);
    assert_string_equal(actual, expected);
}

void
assert_refusal(const char *config, const char *start)
{
    g_autoptr(WsPlan) plan = plan_with(config, (WsPlanInput){0});
    if (plan->refusal == NULL)
        fail_msg("%s has no refusal", config);
    assert_starts(plan->refusal, start);
    assert_true(g_ptr_array_find_with_equal_func(plan->warnings, plan->refusal, g_str_equal, NULL));
}

WsPlan *
store_and_load(const WsPlan *plan)
{
    g_autofree char *stored = ws_plan_to_json(plan);
    g_autoptr(GError) error = NULL;
    WsPlan *loaded = ws_plan_from_json(stored, &error);
    assert_no_error(error);
    g_autofree char *again = ws_plan_to_json(loaded);
    assert_string_equal(again, stored);
    return loaded;
}

char *
repeat(const char *text, guint count)
{
    GString *all = g_string_new(NULL);
    for (guint i = 0; i < count; i++)
        g_string_append(all, text);
    return g_string_free(all, FALSE);
}
