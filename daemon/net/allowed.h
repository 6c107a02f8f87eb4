/* The network-allow setting: what guests may reach beside the public Internet. */
#pragma once

#include "daemon/util/error.h"

#include <netinet/in.h>

typedef struct {
    struct in_addr address;
    unsigned bits;       /* 32 for one address */
    unsigned first_port; /* 0 for all ports and protocols */
    unsigned last_port;
} Allowance;

/* Gives an array of Allowance. */
GArray *allowed_parse(const char *list, GError **error);
