/* Seccomp filters for the processes that a guest may take over, on libc alone.
 *
 * Each binds the calling thread, and all that it starts, for good. They set errno on failure. */
#pragma once

#include <stdbool.h>

/* No socket but a Unix one can be opened. */
bool confine_to_unix_sockets(void);

/* Leaves memory, the clock, open descriptors, and IPv4 sockets that can neither bind nor listen. */
bool confine_to_ipv4_client(void);
