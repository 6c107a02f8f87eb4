#include "daemon/image/addresses.h"

#include "daemon/net/rules.h"

#include <arpa/inet.h>
#include <glib.h>

#define IPV4_BITS 32

/* The Internet's part of IPv6. It leaves out the mapped and NAT64 forms of IPv4 addresses. */
static const char *const global_unicast[] = { "2000::/3", NULL };

/* Teredo and 6to4 lead to IPv4 addresses too. */
static const char *const tunnel_ranges[] = { "2001::/32", "2002::/16", NULL };

/* NULL unless it is an IP address. */
static const guint8 *bytes_of(const struct sockaddr *address)
{
    if (address && address->sa_family == AF_INET)
        return (const guint8 *)&((const struct sockaddr_in *)address)->sin_addr;
    if (address && address->sa_family == AF_INET6)
        return ((const struct sockaddr_in6 *)address)->sin6_addr.s6_addr;
    return NULL;
}

static bool begin_alike(const guint8 *a, const guint8 *b, unsigned bits)
{
    unsigned whole = bits / CHAR_BIT;
    unsigned rest = bits % CHAR_BIT;
    return memcmp(a, b, whole) == 0 && (!rest || !((a[whole] ^ b[whole]) >> (CHAR_BIT - rest)));
}

/* Each range is an address, with or without "/BITS". */
static bool is_within(const struct sockaddr *address, const char *const *ranges)
{
    for (; *ranges; ranges++) {
        struct in6_addr first;
        g_auto(GStrv) parts = g_strsplit(*ranges, "/", 2);
        unsigned bits = parts[1] ? (unsigned)g_ascii_strtoull(parts[1], NULL, 10) : IPV4_BITS;
        if (inet_pton(address->sa_family, parts[0], &first) == 1 &&
            begin_alike(bytes_of(address), first.s6_addr, bits))
            return true;
    }
    return false;
}

/* A network that the host is on counts as its own, whatever its range. */
static bool is_on_link(const struct sockaddr *address, const struct ifaddrs *interface)
{
    const guint8 *own = bytes_of(interface->ifa_addr);
    const guint8 *mask = bytes_of(interface->ifa_netmask);
    if (!own || !mask || interface->ifa_addr->sa_family != address->sa_family)
        return false;

    size_t size = address->sa_family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    for (size_t i = 0; i < size; i++)
        if ((bytes_of(address)[i] ^ own[i]) & mask[i])
            return false;
    return true;
}

bool address_is_public(const struct sockaddr *address, const struct ifaddrs *interfaces)
{
    if (address->sa_family == AF_INET
            ? is_within(address, closed_ranges)
            : !is_within(address, global_unicast) || is_within(address, tunnel_ranges))
        return false;
    for (; interfaces; interfaces = interfaces->ifa_next)
        if (is_on_link(address, interfaces))
            return false;
    return true;
}
