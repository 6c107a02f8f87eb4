/* The calls (see helpers/call.h) that the gateway serves. Each is answered with a GatewayReply.
 *
 * The gateway is one process for all of a daemon's sandboxes. It owns their nftables table, and
 * every frame passes through it, so no frame outlasts the rules. It ends once it has neither a
 * daemon nor a wire. */
#pragma once

#include <linux/capability.h>

#define GATEWAY_PROTOCOL_VERSION 1
#define GATEWAY_PROGRAM "cairn-net"

/* To own a table, and to start and end stacks (see stack.h) under other user ids. */
#define GATEWAY_CAPABILITIES \
    (CAP_TO_MASK(CAP_NET_ADMIN) | CAP_TO_MASK(CAP_SETUID) | CAP_TO_MASK(CAP_SETGID) | \
     CAP_TO_MASK(CAP_KILL))

/* From a prefix and the gateway's process id, since one may still be ending when the next starts.
 */
#define GATEWAY_TABLE_FORMAT "%s-%d"

/* The table's set of the user ids that run a stack. */
#define GATEWAY_USERS "users"

typedef enum {
    /* Body: nft commands. Descriptor: a pidfd of the daemon. */
    GATEWAY_CONFIGURE = 1,

    /* Argument: a user id, under which to see whether a stack starts. */
    GATEWAY_PROBE,

    /* Argument: a VM's user id. Descriptors: a datagram socket that is connected to its QEMU, and
     * a pidfd of that. Ends the VM's last wire, and so all of its connections. The gateway closes
     * the socket when QEMU or the stack ends. */
    GATEWAY_PLUG,
} GatewayOperation;

typedef struct {
    char failure[256]; /* empty after success */
} GatewayReply;
