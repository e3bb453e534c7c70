#include "tests/unit/snapshots/model.h"

#include <linux/fs.h>

#include "snapshots/undo.h"

#define NOW_S 1000
#define NOTHING ((const char *const[]){NULL})

typedef struct {
    const char *const *before;
    const char *const *after;
    const char *const *present; /* NULL for the same as after */
    const char *const *kept;
} Story;

static WsUndo *
undo_commits(WsStore *store, const char *before, const char *after, const char *present,
             const char *const *kept)
{
    g_autoptr(GError) error = NULL;
    WsUndoRequest request = {before, after, present, kept, "/src", NOW_S * G_USEC_PER_SEC + 1};
    WsUndo *undo = ws_undo(store, &request, NULL, &error);
    assert_no_error(error);
    assert_non_null(undo);
    return undo;
}

static void
assert_conflicts(const WsUndo *undo, const char *expected)
{
    g_autoptr(GString) paths = g_string_new(NULL);
    for (guint i = 0; i < undo->conflicts->len; i++)
        g_string_append_printf(paths, "%s ", (char *)undo->conflicts->pdata[i]);
    assert_string_equal(paths->str, expected);
}

static WsUndo *
undo_story(WsStore *store, Story story, char **out_present)
{
    g_autofree char *before = commit_lines(store, story.before);
    g_autofree char *after = commit_lines(store, story.after);
    *out_present = story.present != NULL ? commit_lines(store, story.present) : g_strdup(after);
    return undo_commits(store, before, after, *out_present, story.kept ? story.kept : NOTHING);
}

static GPtrArray *
diff_but_for_times(WsStore *store, const char *from, const char *to)
{
    GPtrArray *changes = ws_diff(store, from, to, NULL, NULL, NULL);
    assert_non_null(changes);
    for (guint i = changes->len; i-- > 0;) {
        const WsChange *change = changes->pdata[i];
        if (change->kind == WS_CHANGE_MODIFIED &&
            ws_entry_same_attributes(change->old, change->new) &&
            ws_entry_same_objects(change->old, change->new))
            g_ptr_array_remove_index(changes, i);
    }
    return changes;
}

/* Returns the commit of the result. */
static char *
assert_gives(WsStore *store, const WsUndo *undo, const char *present, const char *expected)
{
    assert_conflicts(undo, "");
    char *result = commit_edit(store, present, undo->edit);
    g_autoptr(GPtrArray) wrong = diff_but_for_times(store, expected, result);
    assert_changes(wrong, "");
    return result;
}

static void
assert_story(WsStore *store, Story story, const char *const *expected_lines, const char *changes)
{
    g_autofree char *present = NULL;
    g_autoptr(WsUndo) undo = undo_story(store, story, &present);
    g_autofree char *expected = commit_lines(store, expected_lines);
    g_free(assert_gives(store, undo, present, expected));
    assert_changes(undo->changes, changes);
}

static void
later_changes_to_other_files_stay(void **state)
{
    Story story = {
        STRINGS("/changed=1", "/deleted/", "/deleted/x=", "/link -> 1", "/other=1"),
        STRINGS("/added/", "/added/x=", "/changed=2", "/link -> 2", "/other=1"),
        STRINGS("/added/", "/added/x=", "/changed=2", "/later=", "/link -> 2", "/other=2"),
        NULL,
    };
    assert_story(
        *state, story,
        STRINGS("/changed=1", "/deleted/", "/deleted/x=", "/later=", "/link -> 1", "/other=2"),
        "D /added/\nD /added/x\nM /changed\nA /deleted/\nA /deleted/x\nM /link\n");
}

static void
what_is_undone_already_needs_no_change(void **state)
{
    const char *const *lines = STRINGS("/changed=1", "/deleted/", "/deleted/x=");
    assert_story(*state, (Story){lines, STRINGS("/added/", "/added/x=", "/changed=2"), lines, NULL},
                 lines, "");
}

static void
texts_are_merged_by_lines(void **state)
{
    Story story = {
        STRINGS("/code=a\nb\nc\n", "/emptied=a\n", "/log=1\n"),
        STRINGS("/code=A\nb\nc\n", "/emptied=a\nb\n", "/log=1\n2\n"),
        STRINGS("/code=A\nb\nC\n", "/emptied=b\n", "/log=1\n2\n3\n"),
        NULL,
    };
    assert_story(*state, story, STRINGS("/code=a\nb\nC\n", "/emptied=", "/log=1\n3\n"),
                 "M /code\nM /emptied\nM /log\n");
}

static void
an_added_text_keeps_only_its_later_lines(void **state)
{
    Story story = {STRINGS("/other="), STRINGS("/log=1\n", "/other="),
                   STRINGS("/log=1\n2\n", "/other="), NULL};
    assert_story(*state, story, STRINGS("/log=2\n", "/other="), "M /log\n");

    g_autofree char *present = NULL;
    story.before = STRINGS("/other=", "/renamed=1\n");
    g_autoptr(WsUndo) refused = undo_story(*state, story, &present);
    assert_conflicts(refused, "/log ");
}

static void
what_was_changed_again_conflicts(void **state)
{
    Story story = {
        STRINGS("/dir/", "/dir/x=", "/gone=1", "/line=1", "/link -> 1", "/remade=1", "/swap/"),
        STRINGS("/added=1", "/dir/", "/gone=2", "/line=2", "/link -> 2"),
        STRINGS("/added=2", "/line=3", "/link -> 3", "/remade=2", "/swap="),
        NULL,
    };
    g_autofree char *present = NULL;
    g_autoptr(WsUndo) undo = undo_story(*state, story, &present);
    assert_conflicts(undo, "/added /dir /gone /line /link /remade /swap ");
}

static char *
commit_binary(WsStore *store, guint64 size, guint32 uid)
{
    g_autoptr(Model) model = model_new();
    model_add_sparse(model, "/binary", size)->entry->uid = uid;
    return model_commit(model, store);
}

static void
a_binary_file_is_undone_only_whole(void **state)
{
    g_autofree char *before = commit_binary(*state, MIB * MIB, 0);
    g_autofree char *after = commit_binary(*state, MIB, 0);
    g_autofree char *rewritten = commit_binary(*state, 2 * MIB, 0);
    g_autoptr(WsUndo) refused = undo_commits(*state, before, after, rewritten, NOTHING);
    assert_conflicts(refused, "/binary ");

    g_autofree char *given_away = commit_binary(*state, MIB, 7);
    g_autofree char *expected = commit_binary(*state, MIB * MIB, 7);
    g_autoptr(WsUndo) undo = undo_commits(*state, before, after, given_away, NOTHING);
    g_free(assert_gives(*state, undo, given_away, expected));
}

/* The top, a folder and a file all get what @like has. */
static char *
commit_attributes(WsStore *store, WsEntry like, const char *xattr)
{
    g_autoptr(Model) model = model_of("/dir/", "/file=text");
    for (guint i = 0; i < model->items->len; i++) {
        WsEntry *entry = ((Item *)model->items->pdata[i])->entry;
        entry->mode = (entry->mode & S_IFMT) | like.mode;
        entry->uid = like.uid;
        entry->gid = like.gid;
        entry->flags = like.flags;
        if (xattr != NULL)
            ws_entry_set_xattr(entry, "user.a", xattr, strlen(xattr));
    }
    return model_commit(model, store);
}

static void
attributes_are_merged_one_by_one(void **state)
{
    g_autofree char *before = commit_attributes(*state, (WsEntry){.mode = 0644}, "old");
    g_autofree char *after =
        commit_attributes(*state, (WsEntry){.mode = 0755, .uid = 1, .flags = FS_APPEND_FL}, NULL);
    g_autofree char *present = commit_attributes(
        *state, (WsEntry){.mode = 0750, .uid = 1, .gid = 2, .flags = FS_APPEND_FL | FS_NODUMP_FL},
        NULL);
    g_autofree char *expected =
        commit_attributes(*state, (WsEntry){.mode = 0640, .gid = 2, .flags = FS_NODUMP_FL}, "old");
    g_autoptr(WsUndo) undo = undo_commits(*state, before, after, present, NOTHING);
    g_free(assert_gives(*state, undo, present, expected));
    assert_changes(undo->changes, "M //\nM /dir/\nM /file\n");

    g_autofree char *new_owner = commit_attributes(*state, (WsEntry){.uid = 2}, NULL);
    g_autofree char *new_xattr = commit_attributes(*state, (WsEntry){.uid = 1}, "new");
    for (const char *const *later = STRINGS(new_owner, new_xattr); *later != NULL; later++) {
        g_autoptr(WsUndo) refused = undo_commits(*state, before, after, *later, NOTHING);
        assert_conflicts(refused, "/ /dir /file ");
    }
}

static void
a_folder_and_a_file_swap_back(void **state)
{
    const char *const *before = STRINGS("/a/", "/a/x=1", "/b=2");
    const char *const *after = STRINGS("/a=3", "/b/", "/b/x=4");
    assert_story(*state, (Story){before, after, NULL, NULL}, before,
                 "D /a\nA /a/\nA /a/x\nD /b/\nA /b\nD /b/x\n");

    g_autofree char *present = NULL;
    Story story = {before, after, STRINGS("/a=3", "/b/", "/b/later=", "/b/x=4"), NULL};
    g_autoptr(WsUndo) undo = undo_story(*state, story, &present);
    assert_conflicts(undo, "/b ");
}

static void
an_added_folder_stays_for_later_files(void **state)
{
    Story story = {NOTHING, STRINGS("/a/", "/a/b/", "/a/b/x=", "/a/c/"),
                   STRINGS("/a/", "/a/b/", "/a/b/later=", "/a/b/x=", "/a/c/"), NULL};
    assert_story(*state, story, STRINGS("/a/", "/a/b/", "/a/b/later="), "D /a/b/x\nD /a/c/\n");
}

static void
kept_paths_stay_as_they_are(void **state)
{
    Story story = {
        STRINGS("/dir/", "/dir/x=1", "/dirt=1", "/line=1"),
        STRINGS("/dir/", "/dir/x=2", "/dirt=2", "/line=2", "/new/", "/new/kept=", "/new/x="),
        STRINGS("/dir/", "/dir/x=2", "/dirt=2", "/line=3", "/new/", "/new/kept=", "/new/x="),
        STRINGS("/dir", "/line", "/new/kept"),
    };
    assert_story(*state, story,
                 STRINGS("/dir/", "/dir/x=2", "/dirt=1", "/line=3", "/new/", "/new/kept="),
                 "M /dirt\nD /new/x\n");
    story.kept = STRINGS("/");
    assert_story(*state, story, story.present, "");
}

static void
hard_links_come_back_as_they_were(void **state)
{
    const struct {
        const char *const *before;
        const char *const *after;
        const char *changes;
    } cases[] = {
        {STRINGS("/b=1"), STRINGS("/b=1", "/a => /b"), "D /a\n"},
        {STRINGS("/a=1", "/b => /a", "/c => /a"), STRINGS("/b=1", "/c => /b"), "A /a\n"},
        {STRINGS("/a=1", "/b => /a"), STRINGS("/a=2", "/b => /a"), "M /a\nM /b\n"},
        {STRINGS("/a=1", "/b => /a"), STRINGS("/a=1", "/b=2"), "M /b\n"},
        {STRINGS("/a=1", "/b=1", "/c="), STRINGS("/a=1", "/b => /a"), "A /c\n"},
        /* The name that comes back is due a new time, and the others are not. */
        {STRINGS("/a=1", "/b => /a", "/src/", "/src/c => /a"), STRINGS("/a=1", "/b => /a", "/src/"),
         "A /src/c\n"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_story(*state, (Story){cases[i].before, cases[i].after, NULL, NULL}, cases[i].before,
                     cases[i].changes);
}

static void
a_name_rejoins_a_file_whose_mode_is_undone(void **state)
{
    g_autofree char *before = commit_of(*state, "/a=1", "/b => /a");
    g_autoptr(Model) model = model_of("/a=1");
    model_find(model, "/a")->entry->mode |= 0111;
    g_autofree char *after = model_commit(model, *state);
    g_autoptr(WsUndo) undo = undo_commits(*state, before, after, after, NOTHING);
    g_free(assert_gives(*state, undo, after, before));
}

static void
a_merged_text_keeps_its_hard_links(void **state)
{
    Story story = {STRINGS("/a=1\n", "/b => /a", "/c=2\n"),
                   STRINGS("/a=1\n2\n", "/b => /a", "/c => /a"),
                   STRINGS("/a=1\n2\n3\n", "/b => /a", "/c => /a"), NULL};
    assert_story(*state, story, STRINGS("/a=1\n3\n", "/b => /a", "/c=2\n3\n"),
                 "M /a\nM /b\nM /c\n");
}

static char *
commit_at(WsStore *store, gint64 time_s, const char *text)
{
    g_autoptr(Model) model = model_of("/src/", "/src/touched=");
    for (const char *const *path = STRINGS("/a", "/src/file", "/src-not"); *path != NULL; path++)
        model_add_text(model, *path, text);
    for (guint i = 0; i < model->items->len; i++)
        ((Item *)model->items->pdata[i])->entry->mtime_s = time_s;
    model_add_hard_link(model, "/src/linked", "/a");
    return model_commit(model, store);
}

static void
only_sources_get_a_new_time(void **state)
{
    g_autofree char *before = commit_at(*state, 1, "old");
    g_autofree char *after = commit_at(*state, 2, "new");
    g_autofree char *present = commit_at(*state, 3, "new");
    g_autoptr(WsUndo) undo = undo_commits(*state, before, after, present, NOTHING);
    g_autofree char *result = assert_gives(*state, undo, present, before);
    const struct {
        const char *path;
        gint64 time_s;
    } cases[] = {
        {"/src/file", NOW_S}, {"/src/linked", NOW_S}, {"/src-not", 1}, {"/src/touched", 3}};
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(WsEntry) entry = look_up(*state, result, cases[i].path);
        assert_int_equal(entry->mtime_s, cases[i].time_s);
    }
}

/* Fills each folder that both commits have, and changes each file that is the same in both. */
static char *
commit_later_edits(WsStore *store, Model *model, const char *before, const char *after)
{
    g_autoptr(WsTree) old_tree = ws_tree_open(store, before, NULL);
    g_autoptr(WsTree) new_tree = ws_tree_open(store, after, NULL);
    for (guint i = 1, count = model->items->len; i < count; i++) {
        Item *item = model->items->pdata[i];
        g_autoptr(WsEntry) old = ws_tree_lookup(old_tree, item->path, NULL);
        g_autoptr(WsEntry) new = ws_tree_lookup(new_tree, item->path, NULL);
        g_autofree char *child = g_strconcat(item->path, "/later", NULL);
        if (old == NULL || new == NULL || old->link_group != NULL || new->link_group != NULL)
            continue;
        if (S_ISDIR(old->mode) && S_ISDIR(new->mode))
            model_add_text(model, child, "later");
        else if (ws_entry_same_file(old, new))
            item->entry->uid = 7;
    }
    return model_commit(model, store);
}

static void
random_edits_are_undone_and_later_ones_stay(void **state)
{
    for (guint32 seed = 1; seed <= 6; seed++) {
        g_autoptr(GRand) same_random = g_rand_new_with_seed(seed);
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(Model) original = model_new();
        g_autoptr(Model) edited = model_new();
        model_add_random(original, same_random, 50);
        model_add_random(edited, random, 50);
        g_autofree char *before = model_commit(original, *state);
        model_edit_at_random(edited, random, 20);
        g_autofree char *after = model_commit(edited, *state);

        g_autoptr(WsUndo) at_once = undo_commits(*state, before, after, after, NOTHING);
        g_free(assert_gives(*state, at_once, after, before));

        g_autofree char *present = commit_later_edits(*state, edited, before, after);
        g_autofree char *expected = commit_later_edits(*state, original, before, after);
        g_autoptr(WsUndo) later = undo_commits(*state, before, after, present, NOTHING);
        g_free(assert_gives(*state, later, present, expected));
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        store_test(later_changes_to_other_files_stay),
        store_test(what_is_undone_already_needs_no_change),
        store_test(texts_are_merged_by_lines),
        store_test(an_added_text_keeps_only_its_later_lines),
        store_test(what_was_changed_again_conflicts),
        store_test(a_binary_file_is_undone_only_whole),
        store_test(attributes_are_merged_one_by_one),
        store_test(a_folder_and_a_file_swap_back),
        store_test(an_added_folder_stays_for_later_files),
        store_test(kept_paths_stay_as_they_are),
        store_test(hard_links_come_back_as_they_were),
        store_test(a_name_rejoins_a_file_whose_mode_is_undone),
        store_test(a_merged_text_keeps_its_hard_links),
        store_test(only_sources_get_a_new_time),
        store_test(random_edits_are_undone_and_later_ones_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
