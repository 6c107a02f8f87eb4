#include "daemon/image/addresses.h"

#include <glib.h>
#include <netdb.h>

typedef struct addrinfo Address;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Address, freeaddrinfo)

static Address *parse(const char *text)
{
    Address *address;
    g_assert_cmpint(getaddrinfo(text, NULL, &(Address){ .ai_flags = AI_NUMERICHOST }, &address), ==,
                    0);
    return address;
}

static void expect(bool is_public, const struct ifaddrs *interfaces, const char *list)
{
    g_auto(GStrv) texts = g_strsplit(list, " ", -1);
    for (char **text = texts; *text; text++) {
        g_autoptr(Address) address = parse(*text);
        if (address_is_public(address->ai_addr, interfaces) != is_public)
            g_test_fail_printf("%s is misjudged", *text);
    }
}

static void test_ranges_end_where_they_should(void)
{
    expect(false, NULL,
           "0.0.0.0 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 169.254.0.0 "
           "169.254.255.255 172.16.0.0 172.31.255.255 192.168.0.0 192.168.255.255 224.0.0.0 "
           "168.63.129.16 255.255.255.255 :: ::1 fc00:: fdff::1 fe80::1 ff02::1");
    expect(true, NULL,
           "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 169.253.255.255 169.255.0.0 "
           "172.15.255.255 172.32.0.0 192.169.0.0 223.255.255.255 2001:200:: 2600::1");
}

static void test_ipv6_does_not_disguise_ipv4(void)
{
    expect(false, NULL, "::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1:: 2001::a00:1");
}

static void test_own_networks_are_not_public(void)
{
    g_autoptr(Address) own4 = parse("11.1.2.3");
    g_autoptr(Address) mask4 = parse("255.255.255.0");
    g_autoptr(Address) own6 = parse("2600::3");
    g_autoptr(Address) mask6 = parse("ffff:ffff:ffff:ffff::");
    struct ifaddrs six = { .ifa_addr = own6->ai_addr, .ifa_netmask = mask6->ai_addr };
    struct ifaddrs four = { &six, .ifa_addr = own4->ai_addr, .ifa_netmask = mask4->ai_addr };
    struct ifaddrs without_address = { &four };
    expect(false, &without_address, "11.1.2.3 11.1.2.200 2600::3 2600::1:1");
    expect(true, &without_address, "11.1.3.3 2600:0:0:1::3");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/addresses/ranges-end-where-they-should", test_ranges_end_where_they_should);
    g_test_add_func("/addresses/ipv6-does-not-disguise-ipv4", test_ipv6_does_not_disguise_ipv4);
    g_test_add_func("/addresses/own-networks-are-not-public", test_own_networks_are_not_public);
    return g_test_run();
}
