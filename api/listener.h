#pragma once

#include "daemon/util/error.h"

/* Binds HOST:PORT, which without TLS must be on the loopback interface. Gives the socket, or -1,
 * and the URL that reaches it. */
int listener_open(const char *address, bool tls, char **url, GError **error);
