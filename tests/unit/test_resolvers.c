#include "daemon/net/resolvers.h"
#include "tests/unit/support/harness.h"

static void assert_parsed(const char *text, size_t count, const char *for_guests)
{
    Resolvers resolvers = resolvers_parse(text);
    g_assert_cmpuint(resolvers.count, ==, count);
    g_assert_cmpstr(resolvers.for_guests, ==, for_guests);
}

static void servers_domains_and_options_pass_and_comments_do_not(void)
{
    assert_parsed(
        "# nameserver 10.0.0.9 \xff\nsearch a.test b.test\r\nnameserver\t10.0.0.1 # ours\n"
        "sortlist 10.0.0.0\noptions edns0\nnameserver 10.0.0.2",
        2, "nameserver 10.0.0.1\nnameserver 10.0.0.2\nsearch a.test b.test\noptions edns0\n");
}

static void the_first_server_on_loopback_becomes_the_gateway(void)
{
    assert_parsed("nameserver 127.0.0.53\nnameserver 127.0.0.1\nnameserver 10.0.0.1\n", 2,
                  "nameserver 192.0.0.1\nnameserver 10.0.0.1\n");
    assert_parsed("nameserver 0.0.0.0\n", 1, "nameserver 192.0.0.1\n");
    assert_parsed("", 1, "nameserver 192.0.0.1\n");
}

static void ipv6_servers_and_a_fourth_are_left_out(void)
{
    assert_parsed("nameserver ::1\n", 0, "");
    assert_parsed("nameserver fe80::1%eth0\nnameserver 10.0.0.1\nnameserver 10.0.0.2\n"
                  "nameserver 10.0.0.3\nnameserver 10.0.0.4\n",
                  3, "nameserver 10.0.0.1\nnameserver 10.0.0.2\nnameserver 10.0.0.3\n");
}

static void a_line_that_is_too_long_is_left_out_whole(void)
{
    g_autofree char *text = g_strdup_printf("search %0600d\nnameserver 10.0.0.1\noptions x\n", 0);
    assert_parsed(text, 1, "nameserver 10.0.0.1\noptions x\n");
}

RUN_TESTS(TEST(servers_domains_and_options_pass_and_comments_do_not),
          TEST(the_first_server_on_loopback_becomes_the_gateway),
          TEST(ipv6_servers_and_a_fourth_are_left_out),
          TEST(a_line_that_is_too_long_is_left_out_whole))
