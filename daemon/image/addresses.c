#include "daemon/image/addresses.h"

#include <arpa/inet.h>
#include <glib.h>

typedef struct {
    const char *first;
    unsigned bits;
} Range;

/* The Internet's part of IPv6. It leaves out the mapped and NAT64 forms of IPv4 addresses. */
static const Range global_unicast = { "2000::", 3 };

static const Range special_ranges[] = {
    { "0.0.0.0", 8 },      { "10.0.0.0", 8 },    { "100.64.0.0", 10 },   { "127.0.0.0", 8 },
    { "169.254.0.0", 16 }, { "172.16.0.0", 12 }, { "192.0.0.0", 24 },    { "192.0.2.0", 24 },
    { "192.168.0.0", 16 }, { "198.18.0.0", 15 }, { "198.51.100.0", 24 }, { "203.0.113.0", 24 },
    { "224.0.0.0", 3 },    { "2001::", 23 },     { "2001:db8::", 32 },   { "2002::", 16 },
};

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

static bool is_within(const struct sockaddr *address, const Range *range)
{
    struct in6_addr first;
    return inet_pton(address->sa_family, range->first, &first) == 1 &&
           begin_alike(bytes_of(address), first.s6_addr, range->bits);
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
    if (address->sa_family != AF_INET && !is_within(address, &global_unicast))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(special_ranges); i++)
        if (is_within(address, &special_ranges[i]))
            return false;
    for (; interfaces; interfaces = interfaces->ifa_next)
        if (is_on_link(address, interfaces))
            return false;
    return true;
}
