/* Where guests may send. A guest's traffic is that of the host's sockets under its user id. */
#pragma once

#include "daemon/net/allowed.h"
#include "daemon/net/resolvers.h"

/* The nft commands that replace all rules in the gateway's table. */
char *rules_write(const char *table, const GArray *allowed, const Resolvers *resolvers);
