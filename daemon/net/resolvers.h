/* Guests ask the host's own DNS servers. */
#pragma once

#include <glib.h>
#include <netinet/in.h>
#include <stdbool.h>

#define MAX_RESOLVERS 3

typedef struct {
    /* At most one is on loopback, since guests have only the gateway's address for that. */
    struct in_addr addresses[MAX_RESOLVERS];
    size_t count;
    char for_guests[512]; /* their resolv.conf */
} Resolvers;

/* Takes the text of the host's resolv.conf. */
Resolvers resolvers_parse(const char *text);

static inline bool address_is_loopback(struct in_addr address)
{
    return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}
