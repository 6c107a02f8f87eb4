/* The HTTP server. Each connection has a thread, on which its calls may block. */
#pragma once

#include "daemon/ops/ops.h"

/* Binds HOST:PORT, which must be on the loopback interface. Gives the socket, or -1, and the URL
 * that reaches it. */
int server_listen(const char *address, char **url, GError **error);

bool server_start(Service *service, int listener, GError **error);

/* Gives the replies under way a moment to leave. Call after service_close. */
void server_drain(void);
