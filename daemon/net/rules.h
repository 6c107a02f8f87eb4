/* Where guests may send. A guest's traffic is that of the host's sockets under its user id. */
#pragma once

#include "daemon/net/allowed.h"
#include "daemon/net/resolvers.h"

/* The nft commands that replace all rules in the gateway's table. */
char *rules_write(const char *table, const GArray *allowed, const Resolvers *resolvers);

/* The IPv4 ranges that no tenant may reach, from a guest or by a pull. It ends with NULL. */
extern const char *const closed_ranges[];
