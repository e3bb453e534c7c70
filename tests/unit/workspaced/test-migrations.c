#include "tests/unit/scratch.h"
#include "workspaced/access/keys.h"
#include "workspaced/access/tokens.h"
#include "workspaced/core/attempts.h"
#include "workspaced/core/egress-log.h"
#include "workspaced/core/events.h"
#include "workspaced/core/layers.h"
#include "workspaced/core/lineage.h"
#include "workspaced/core/secrets.h"

#define WORKSPACE_ID "7c0c397b-45e7-4ff5-9f97-8091c63afdc4"
#define KEY "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIA=="

static void
run_sql(const char *sql)
{
    sqlite3 *database = NULL;
    assert_int_equal(sqlite3_open("old.db", &database), SQLITE_OK);
    assert_int_equal(sqlite3_exec(database, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);
}

static void
load_released(const char *name)
{
    g_autofree char *path = g_build_filename(RELEASED_FOLDER, name, NULL);
    g_autofree char *sql = NULL;
    assert_true(g_file_get_contents(path, &sql, NULL, NULL));
    run_sql(sql);
}

static void
a_catalog_of_version_1_opens_whole(void **state)
{
    load_released("catalog-1.sql");
    g_autoptr(WsCatalog) catalog = ws_catalog_open("old.db", NULL);
    assert_non_null(catalog);
    g_autoptr(WsRecord) record = ws_record_find(catalog, "a", NULL);
    assert_non_null(record);
    assert_int_equal(record->head, 2);
    assert_null(record->order->auto_checkpoint);
    assert_true(
        ws_checkpoint_add(catalog, record, record->top_layer, &(WsLabel){0, "", NULL}, 0, NULL));
    assert_int_equal(record->head, 4);

    static const WsCause causes[] = {WS_CAUSE_SET_UP, WS_CAUSE_MANUAL, WS_CAUSE_ROLLBACK};
    g_autoptr(GPtrArray) checkpoints = ws_checkpoint_list(catalog, WORKSPACE_ID, NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(causes); i++) {
        const WsCheckpoint *each = checkpoints->pdata[i];
        assert_int_equal(each->cause, causes[i]);
        assert_string_equal(each->born_in, WORKSPACE_ID);
        assert_true(each->commit != NULL && each->layer != NULL && !each->is_poisoned);
    }
    assert_string_equal(ws_checkpoints_get_tagged(checkpoints, "good")->message, "first");
    g_autoptr(WsChain) chain = ws_chain_load(catalog, record->top_layer, NULL);
    assert_int_equal(chain->ids->len, 4);
}

static void
all_from_before_there_were_users_is_the_first_ones(void **state)
{
    load_released("catalog-1.sql");
    run_sql("INSERT INTO ssh_keys VALUES ('" KEY "', 1);"
            "INSERT INTO secrets VALUES ('OLD', 'a.example.test', 'file')");
    g_autoptr(WsCatalog) catalog = ws_catalog_open("old.db", NULL);
    g_autoptr(WsRecord) record = ws_record_find(catalog, "a", NULL);
    assert_string_equal(record->owner, WS_FIRST_USER);

    g_auto(WsCaller) holder = {0};
    assert_true(ws_key_identify(catalog, KEY, &holder, NULL));
    assert_string_equal(holder.user, WS_FIRST_USER);
    assert_true(holder.is_admin);
    assert_true(ws_secrets_store_grant(catalog, WORKSPACE_ID, "OLD", NULL));
}

static gboolean
has_attempt(WsCatalog *catalog, const char *user, const char *key)
{
    g_autoptr(WsAttempt) found = NULL;
    assert_true(ws_attempt_find(catalog, user, key, &found, NULL));
    return found != NULL;
}

static void
a_catalog_of_version_5_keeps_a_bounded_number_of_attempts(void **state)
{
    load_released("catalog-5.sql");
    g_autoptr(WsCatalog) catalog = ws_catalog_open("old.db", NULL);
    assert_non_null(catalog);
    g_autoptr(GPtrArray) tokens = ws_token_list(catalog, "alice", NULL);
    assert_int_equal(tokens->len, 1);

    run_sql("INSERT INTO attempts VALUES ('admin', 'fresh', '', '', NULL, 1, unixepoch() - 86000),"
            " ('admin', 'stale', '', '', NULL, 1, unixepoch() - 86400);"
            "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)"
            " INSERT INTO attempts SELECT 'alice', i, '', '', NULL, 1, unixepoch() FROM n");
    assert_false(has_attempt(catalog, "admin", "stale"));
    assert_true(has_attempt(catalog, "alice", "1"));
    assert_true(
        ws_attempt_save(catalog, &(WsAttempt){"alice", "new", "", WORKSPACE_ID, NULL, 0}, NULL));
    assert_false(has_attempt(catalog, "alice", "1"));
    assert_true(has_attempt(catalog, "alice", "2") && has_attempt(catalog, "alice", "new"));
    g_autoptr(GPtrArray) others = ws_catalog_select_texts(
        catalog, "SELECT key FROM attempts WHERE user = 'admin'", NULL, NULL);
    assert_int_equal(others->len, 1);
    assert_string_equal(others->pdata[0], "fresh");
}

static void
assert_joined(GStrv items, const char *expected)
{
    g_autofree char *joined = g_strjoinv(" ", items);
    assert_string_equal(joined, expected);
}

static void
an_egress_log_of_version_1_becomes_the_timeline(void **state)
{
    load_released("egress-log-1.sql");
    run_sql("INSERT INTO connections VALUES (2, '" WORKSPACE_ID "', 1, 1, 5000, '::1', 443, 'rule',"
            " NULL, NULL, '::1', NULL, 'B A', 7, 8, 2)");
    g_autoptr(WsCatalog) log = ws_egress_log_open("old.db", NULL);
    assert_non_null(log);
    g_autoptr(GPtrArray) decisions = ws_egress_log_read(log, WORKSPACE_ID, 10, NULL);
    assert_int_equal(decisions->len, 2);
    assert_int_equal(((const WsDecision *)decisions->pdata[0])->sent, 7);

    WsWorkspace workspace = {.core = &(WsCore){.egress_log = log}, .id = WORKSPACE_ID};
    g_autoptr(GPtrArray) events =
        ws_events_read(&workspace, &(WsEventFilter){0, 0, G_MAXUINT}, NULL);
    assert_int_equal(events->len, 3);
    /* The connection began before this time, and ended after it. */
    WsContacts contacts = {0};
    assert_true(ws_events_contacts(&workspace, 6000, &contacts, NULL));
    assert_joined(contacts.hosts, "[::1]:443");
    assert_joined(contacts.blocked, "denied.example.test:80");
    assert_joined(contacts.secrets, "A B");
    ws_contacts_clear(&contacts);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_catalog_of_version_1_opens_whole),
        scratch_test(all_from_before_there_were_users_is_the_first_ones),
        scratch_test(a_catalog_of_version_5_keeps_a_bounded_number_of_attempts),
        scratch_test(an_egress_log_of_version_1_becomes_the_timeline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
