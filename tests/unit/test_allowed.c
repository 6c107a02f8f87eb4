#include "daemon/net/rules.h"
#include "tests/unit/support/harness.h"

static char *rules_for(const char *list)
{
    g_autoptr(GArray) allowed = MUST(allowed_parse(list, &no_error));
    return rules_write("t", allowed, &(Resolvers){ 0 });
}

static void single_addresses_come_before_the_host_is_closed_and_ranges_after(void)
{
    g_autofree char *rules = rules_for(" 0.0.0.0/0:443,10.1.2.3\t10.1.2.4/32:80-90,, 10.2.0.0/16");
    g_assert_nonnull(strstr(rules, "meta nfproto != ipv4 goto refuse\n"
                                   "ip daddr 10.1.2.3/32 accept\n"
                                   "ip daddr 10.1.2.4/32 meta l4proto { tcp, udp } th dport 80-90 "
                                   "accept\n"
                                   "fib daddr type != unicast goto refuse\n"
                                   "meta oiftype loopback goto refuse\n"
                                   "ip daddr 0.0.0.0/0 meta l4proto { tcp, udp } th dport 443 "
                                   "accept\n"
                                   "ip daddr 10.2.0.0/16 accept\n"));
}

static void an_empty_list_opens_nothing(void)
{
    g_autofree char *rules = rules_for("");
    g_assert_null(strstr(rules, "accept"));
}

static void a_mistake_is_named(void)
{
    static const char *const cases[][2] = {
        { "db.internal", "'db.internal' is not an IPv4" },
        { "fd00::/8", "not an IPv4" },
        { "10.1", "not an IPv4" },
        { "010.0.0.1", "not an IPv4" },
        { "10.0.0.0/33", "not an IPv4" },
        { "10.0.0.1;accept", "not an IPv4" },
        { "10.0.0.1:", "not an IPv4" },
        { "10.0.0.5/8", "not the first address" },
        { "1.0.0.0/0", "not the first address" },
        { "10.0.0.1:0", "ports from 1" },
        { "10.0.0.1:65536", "ports from 1" },
        { "10.0.0.1, 10.0.0.2:90-80", "'10.0.0.2:90-80' must have ports" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        GError *error = NULL;
        g_assert_null(allowed_parse(cases[i][0], &error));
        assert_failure(&error, cases[i][1]);
    }
}

RUN_TESTS(TEST(single_addresses_come_before_the_host_is_closed_and_ranges_after),
          TEST(an_empty_list_opens_nothing), TEST(a_mistake_is_named))
