/* Calls from the daemon to a helper, over a Unix socket. Each call gets one reply.
 *
 * Helpers outlive upgrades of the daemon, so every reply states the helper's version. */
#pragma once

#include <stdint.h>

typedef struct {
    uint32_t operation;
    uint32_t size; /* of the body that follows; descriptors come with this header */
    uint64_t argument;
} HelperCall;

typedef struct {
    uint32_t version;
    int32_t error; /* an errno; the reply's body follows only if it is 0 */
} HelperReply;
