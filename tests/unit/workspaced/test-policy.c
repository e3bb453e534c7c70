/* Verdicts on addresses that no test may send a packet to. Nothing here opens a socket. */
#include "tests/unit/unit.h"
#include "workspaced/egress/groups.h"
#include "workspaced/egress/policy.h"

static GPtrArray *
rules_of(const char *texts)
{
    g_autoptr(GHashTable) none = g_hash_table_new(g_str_hash, g_str_equal);
    g_auto(GStrv) words = g_strsplit(texts, " ", -1);
    GPtrArray *rules = ws_rules_new();
    for (GStrv word = words; *word != NULL; word++)
        assert_true(ws_groups_expand(none, *word, rules, NULL));
    return rules;
}

static WsPolicy *
policy_of(const char *rules, const char *opened)
{
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(WsCidr));
    g_auto(GStrv) words = g_strsplit(opened, " ", -1);
    for (GStrv word = words; *word != NULL; word++) {
        WsCidr cidr;
        assert_true(ws_cidr_parse(*word, &cidr, NULL));
        g_array_append_val(ranges, cidr);
    }
    WsPolicy *policy = ws_policy_new("app", ranges);
    g_ptr_array_extend_and_steal(policy->rules, rules_of(rules));
    return policy;
}

/* @expected is "by RULE", or a part of the reason. The host has two addresses of its own. */
static void
assert_ruling(const WsPolicy *policy, const char *where, const char *expected)
{
    g_autoptr(GArray) own = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(WsAddress)), 2);
    ws_address_parse("10.9.9.9", &g_array_index(own, WsAddress, 0));
    ws_address_parse("203.0.113.9", &g_array_index(own, WsAddress, 1));
    g_autoptr(WsTarget) target = ws_target_parse(where, NULL);
    assert_non_null(target);
    g_auto(WsRuling) ruling = ws_policy_judge(policy, target, own);
    g_autofree char *said = g_strconcat(where, " ", ruling.rule != NULL ? "by " : "",
                                        ruling.rule != NULL ? ruling.rule : ruling.reason, NULL);
    assert_contains(said, expected);
}

static void
assert_every_spelling(const WsPolicy *policy, guint32 address, const char *expected)
{
    guint high = address >> 16;
    guint low = address & 0xffff;
    g_autofree char *dotted =
        g_strdup_printf("%u.%u.%u.%u", high >> 8, high & 255, low >> 8, low & 255);
    g_autofree char *all =
        g_strdup_printf("%s %u 0x%x 0%o %u.%u [::ffff:%s] [::FFFF:%x:%x] [::ffff:0:%s] [::%s] "
                        "[64:ff9b::%s] [2002:%x:%x::1]",
                        dotted, address, address, address, address >> 24, address & 0xffffff,
                        dotted, high, low, dotted, dotted, dotted, high, low);
    g_auto(GStrv) spellings = g_strsplit(all, " ", -1);
    for (GStrv spelling = spellings; *spelling != NULL; spelling++) {
        g_autofree char *where = g_strconcat(*spelling, ":443", NULL);
        assert_ruling(policy, where, expected);
    }
}

static void
closed_addresses_are_refused_in_every_spelling(void **state)
{
    static const struct {
        guint32 first;
        guint32 last;
        const char *what;
    } ranges[] = {
        {0x7f000000, 0x7fffffff, "loopback"},     {0x0a000000, 0x0affffff, "private"},
        {0xac100000, 0xac1fffff, "private"},      {0xc0a80000, 0xc0a8ffff, "private"},
        {0xa9fe0000, 0xa9feffff, "link-local"},   {0x64400000, 0x647fffff, "carrier-grade"},
        {0xe0000000, 0xefffffff, "multicast"},    {0xf0000000, 0xffffffff, "reserved"},
        {0x00000000, 0x00ffffff, "reserved"},     {0xa9fea9fe, 0xa9fea9fe, "metadata"},
        {0x646464c8, 0xa83f8110, "metadata"},     {0x0a090909, 0xcb007109, "of this host"},
        {0x09ffffff, 0x0b000000, "by 0.0.0.0/0"}, {0xac0fffff, 0xac200000, "by 0.0.0.0/0"},
        {0x643fffff, 0x64800000, "by 0.0.0.0/0"},
    };
    g_autoptr(WsPolicy) policy = policy_of("@public 0.0.0.0/0 ::/0", "");
    for (gsize i = 0; i < G_N_ELEMENTS(ranges); i++) {
        assert_every_spelling(policy, ranges[i].first, ranges[i].what);
        assert_every_spelling(policy, ranges[i].last, ranges[i].what);
    }
    static const char *const six[][2] = {
        {"[::1]:443", "loopback"},
        {"[fe80::1]:443", "link-local"},
        {"[fd12::1]:443", "private"},
        {"[ff02::1]:443", "multicast"},
        {"[fec0::1]:443", "reserved"},
        {"[64:ff9b:1::a00:1]:443", "reserved"},
        {"[2001:0:1::1]:443", "Teredo"},
        {"[fd00:ec2::254]:80", "metadata"},
        {"[2001:db8::1]:443", "by ::/0"},
        {"localhost:80", "loopback"},
        {"metadata.google.internal:80", "metadata"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(six); i++)
        assert_ruling(policy, six[i][0], six[i][1]);
}

static void
the_operator_opens_private_ranges_but_no_metadata_and_not_the_host(void **state)
{
    g_autoptr(WsPolicy) policy =
        policy_of("@public 0.0.0.0/0",
                  "10.0.0.0/8 100.64.0.0/10 fc00::/7 0.0.0.0/0 169.254.169.254 203.0.113.9");
    assert_every_spelling(policy, 0x0a010203, "by 0.0.0.0/0");
    assert_every_spelling(policy, 0x0a090909, "of this host");
    assert_every_spelling(policy, 0xcb007109, "by 0.0.0.0/0");
    assert_every_spelling(policy, 0xc0a80001, "private");
    assert_every_spelling(policy, 0xa9fea9fe, "metadata");
    assert_every_spelling(policy, 0x646464c8, "metadata");
    assert_ruling(policy, "[fd00:ec2::254]:80", "metadata");

    g_autoptr(WsPolicy) no_rule = policy_of("", "10.0.0.0/8");
    assert_ruling(no_rule, "10.1.2.3:443", "no rule");
    g_autoptr(WsPolicy) public = policy_of("@public", "10.0.0.0/8");
    assert_every_spelling(public, 0x0a010203, "@public does not cover");
    assert_every_spelling(public, 0x0b000000, "by @public");
}

static void
a_rule_allows_what_it_says_and_no_more(void **state)
{
    static const char *const cases[][2] = {
        {"a.test:80", "by a.test"},
        {"A.TEST.:443", "by a.test"},
        {"a.test:22", "no rule"},
        {"x.a.test:443", "no rule"},
        {"xa.test:443", "no rule"},
        {"x.y.b.test:8", "by *.b.test:8"},
        {"b.test:8", "no rule"},
        {"xb.test:8", "no rule"},
        {"x.b.test:443", "no rule"},
        {"c.test:1", "by c.test:*"},
        {"192.0.2.7:443", "by 192.0.2.0/28"},
        {"192.0.2.16:443", "no rule"},
        {"[2001:db8::5]:22", "by [2001:db8::/32]:22"},
        {"api.github.com:443", "by @github"},
        {"host.workspaced.internal:5", "by host.workspaced.internal:5"},
        {"host.workspaced.internal:6", "no rule"},
    };
    g_autoptr(WsPolicy) policy =
        policy_of("a.test *.b.test:8 c.test:* 192.0.2.0/28 [2001:DB8::/32]:22 @github "
                  "host.workspaced.internal:5 @public:6 *.internal:6",
                  "");
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_ruling(policy, cases[i][0], cases[i][1]);
}

static void
the_ceiling_binds_rules_and_secrets(void **state)
{
    g_autoptr(WsPolicy) policy = policy_of("@public host.workspaced.internal:5", "");
    WsGrant grant = {g_strdup("TOKEN"), NULL, NULL, rules_of("a.test:8 b.test:8")};
    g_ptr_array_add(policy->grants, g_memdup2(&grant, sizeof grant));
    policy->ceiling = rules_of("a.test:*");
    assert_ruling(policy, "a.test:443", "by @public");
    assert_ruling(policy, "a.test:8", "by secret TOKEN");
    assert_ruling(policy, "a.test:9", "no rule");
    assert_ruling(policy, "b.test:443", "ceiling");
    assert_ruling(policy, "b.test:8", "ceiling");
    assert_ruling(policy, "host.workspaced.internal:5", "ceiling");
}

static void
a_bad_rule_or_target_is_refused_with_the_reason(void **state)
{
    static const char *const cases[][2] = {
        {"", "no host name"},
        {"*", "@public"},
        {"a.*.test", "only start"},
        {"a..test", "no host name"},
        {"b\xc3\xbc.test", "ASCII"},
        {"a.test/path", "no host name"},
        {"http://a.test", "not a URL"},
        {"a.test:0", "port"},
        {"a.test:65536", "port"},
        {"a.test:", "port"},
        {"10.0.0.1/8", "10.0.0.0/8"},
        {"10.0.0.0/33", "0 to 32"},
        {"010.0.0.1", "not an IP"},
        {"2130706433", "not an IP"},
        {"0x7f.1", "no host name"},
        {"fe80::1%lo", "not an IP"},
        {"@apt:22", "only @public"},
        {"@", "group's name"},
        {"*.workspaced.internal:1", "only as"},
        {"host.workspaced.internal:*", "only as"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(ws_rule_parse(cases[i][0], &error));
        assert_error(error, WS_ERROR_INVALID, cases[i][1]);
    }
    static const char *const hosts[] = {"",          ".",        "a b", "a\r\nHost: b",
                                        "1.2.3.4 x", "1.2.3.4.", "-a",  "a,DNS:b"};
    for (gsize i = 0; i < G_N_ELEMENTS(hosts); i++)
        assert_null(ws_target_new(hosts[i], 443, NULL));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(closed_addresses_are_refused_in_every_spelling),
        cmocka_unit_test(the_operator_opens_private_ranges_but_no_metadata_and_not_the_host),
        cmocka_unit_test(a_rule_allows_what_it_says_and_no_more),
        cmocka_unit_test(the_ceiling_binds_rules_and_secrets),
        cmocka_unit_test(a_bad_rule_or_target_is_refused_with_the_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
