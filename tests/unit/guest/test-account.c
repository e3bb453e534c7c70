#include "guest/server/account.h"
#include "tests/unit/scratch.h"

static void
assert_account(const char *user, const char *expected)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(WsAccount) account = ws_account_find("etc", user, &error);
    g_autoptr(GString) text = g_string_new(account == NULL ? error->message : NULL);
    if (account != NULL)
        g_string_printf(text, "%u:%u %s %s", account->uid, account->gid, account->home,
                        account->shell);
    for (guint i = 0; account != NULL && i < account->groups->len; i++)
        g_string_append_printf(text, " %u", g_array_index(account->groups, gid_t, i));
    assert_string_equal(text->str, expected);
}

static void
users_are_read_as_docker_reads_them(void **state)
{
    put_file("etc/passwd", "rubbish\nroot:x:0:0::/root:/bin/bash\ndev:x:1000:100::/home/dev:\n");
    put_file("etc/group", "users:x:100:dev\nstaff:x:50:other,dev\nwheel:x:10:developer\n");
    assert_account("", "0:0 /root /bin/bash 0");
    assert_account("dev", "1000:100 /home/dev /bin/sh 100 50");
    assert_account("1000", "1000:100 /home/dev /bin/sh 100 50");
    assert_account("dev:wheel", "1000:10 /home/dev /bin/sh 10");
    assert_account("77:88", "77:88 / /bin/sh 88");
    assert_account("de", "there is no user \"de\" in /etc/passwd");
    assert_account("4294967295", "there is no user \"4294967295\" in /etc/passwd");
    assert_account("dev:none", "there is no group \"none\" in /etc/group");
}

static void
root_needs_no_passwd_file(void **state)
{
    assert_account("root", "0:0 / /bin/sh 0");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(users_are_read_as_docker_reads_them),
        scratch_test(root_needs_no_passwd_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
