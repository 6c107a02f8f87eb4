/* One TCP connection, carried to a server in a sandbox. */
#pragma once

#include "cli/client.h"

/* Returns once both directions have ended. `peer` must not block. Unless the server ended the
 * connection in good order, closing `peer` resets it, so that a part cannot pass for the whole. */
bool tunnel_carry(Client *client, const char *sandbox_id, int port, int peer, GError **error);
