#include "daemon/net/rules.h"

#include "daemon/helpers/net/protocol.h"

#include <arpa/inet.h>

#define DNS_PORT 53

const char *const closed_ranges[] = {
    "0.0.0.0/8",      /* this host */
    "10.0.0.0/8",     /* private */
    "100.64.0.0/10",  /* carrier-grade NAT */
    "127.0.0.0/8",    /* loopback */
    "168.63.129.16",  /* Azure's services for its hosts */
    "169.254.0.0/16", /* link-local, with most clouds' metadata */
    "172.16.0.0/12",  /* private */
    "192.0.0.0/24",   /* protocol assignments, with the guests' own addresses */
    "192.168.0.0/16", /* private */
    "198.18.0.0/15",  /* benchmarks, and so often private */
    "224.0.0.0/3",    /* multicast, reserved and broadcast */
    NULL,
};

static void write_allowance(GString *rules, const Allowance *allowance)
{
    char address[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &allowance->address, address, sizeof address);
    g_string_append_printf(rules, "ip daddr %s/%u", address, allowance->bits);
    if (allowance->first_port)
        g_string_append_printf(rules, " meta l4proto { tcp, udp } th dport %u",
                               allowance->first_port);
    if (allowance->last_port != allowance->first_port)
        g_string_append_printf(rules, "-%u", allowance->last_port);
    g_string_append(rules, " accept\n");
}

static void write_allowed(GString *rules, const GArray *allowed, bool ranges)
{
    for (guint i = 0; i < allowed->len; i++)
        if ((g_array_index(allowed, Allowance, i).bits < 32) == ranges)
            write_allowance(rules, &g_array_index(allowed, Allowance, i));
}

/* The kernel is asked for each packet whether its address is the host's, so later ones count too.
 * Only an address that the operator named by itself comes before that. */
static void write_policy(GString *rules, const GArray *allowed, const Resolvers *resolvers)
{
    /* Dropping a datagram fails its send. An ICMP error would also fail the socket's next one. */
    g_string_append(rules, "chain refuse {\n"
                           "meta l4proto tcp reject with tcp reset\n"
                           "drop\n"
                           "}\n"
                           "chain guests {\n"
                           "meta nfproto != ipv4 goto refuse\n");
    for (size_t i = 0; i < resolvers->count; i++) {
        Allowance server = { resolvers->addresses[i], 32, DNS_PORT, DNS_PORT };
        if (address_is_loopback(server.address))
            server.address.s_addr = htonl(INADDR_LOOPBACK);
        write_allowance(rules, &server);
    }
    write_allowed(rules, allowed, false);
    g_string_append(rules, "fib daddr type != unicast goto refuse\n"
                           "meta oiftype loopback goto refuse\n");
    write_allowed(rules, allowed, true);
    g_autofree char *closed = g_strjoinv(", ", (char **)closed_ranges);
    g_string_append_printf(rules, "ip daddr { %s } goto refuse\n}\n", closed);
}

/* A stack sends all that is for the gateway to 127.0.0.1. Translation turns on connection tracking
 * for the whole host, so it is used only where the server has another address on loopback. */
static void write_translation(GString *rules, const Resolvers *resolvers)
{
    for (size_t i = 0; i < resolvers->count; i++) {
        struct in_addr server = resolvers->addresses[i];
        char address[INET_ADDRSTRLEN];
        if (address_is_loopback(server) && server.s_addr != htonl(INADDR_LOOPBACK))
            g_string_append_printf(rules,
                                   "chain resolver {\n"
                                   "type nat hook output priority -100\n"
                                   "meta skuid @" GATEWAY_USERS " ip daddr 127.0.0.1 "
                                   "meta l4proto { tcp, udp } th dport %d dnat ip to %s\n"
                                   "}\n",
                                   DNS_PORT, inet_ntop(AF_INET, &server, address, sizeof address));
    }
}

char *rules_write(const char *table, const GArray *allowed, const Resolvers *resolvers)
{
    GString *rules = g_string_new(NULL);
    g_string_printf(rules, "flush table inet %s\ntable inet %s {\nflags owner\n", table, table);
    write_policy(rules, allowed, resolvers);

    /* Ahead of any translation, so that an address is judged as the guest named it. */
    g_string_append(rules, "chain output {\n"
                           "type filter hook output priority raw\n"
                           "meta skuid @" GATEWAY_USERS " jump guests\n"
                           "}\n");
    write_translation(rules, resolvers);
    g_string_append(rules, "}\n");
    return g_string_free(rules, FALSE);
}
