#pragma once

#include <ifaddrs.h>
#include <stdbool.h>

/* Whether it lies on the Internet, and on none of the networks of the host's `interfaces`. */
bool address_is_public(const struct sockaddr *address, const struct ifaddrs *interfaces);
