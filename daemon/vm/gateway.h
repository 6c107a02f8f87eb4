/* The daemon's side of the gateway (see helpers/net/protocol.h), which it starts, picks up from an
 * earlier daemon, and replaces if it fails. Lives as long as the process; any thread may call in.
 */
#pragma once

#include "daemon/config.h"
#include "daemon/net/resolvers.h"

#include <stdint.h>

typedef struct Gateway Gateway;

/* Where guests cannot have a safe network, this takes it from those that run. */
Gateway *gateway_open(const Config *config, const char *runtime_dir, const char *name);

/* Why no guest gets a network from this daemon, or NULL. */
const char *gateway_obstacle(const Gateway *gateway);

/* The same, or else why the last guest got none. */
char *gateway_trouble(Gateway *gateway);

/* Changes with the host's resolv.conf. */
uint64_t gateway_resolvers_stamp(void);

/* Brings the rules up to date with that file, and gives what it says. */
bool gateway_refresh(Gateway *gateway, Resolvers *resolvers, GError **error);

/* As GATEWAY_PLUG. Refresh first. */
bool gateway_plug(Gateway *gateway, uid_t uid, int nic, int qemu, GError **error);
