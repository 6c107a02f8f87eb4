/* A guest's TCP/IP stack: a process in which libslirp turns its frames into sockets of the host.
 *
 * It runs under the guest's user id, only while the firewall holds that, and never past the thread
 * that started it. */
#pragma once

#include "daemon/util/error.h"
#include "guest/protocol.h"

#include <net/ethernet.h>
#include <sys/types.h>

#define MAX_FRAME_BYTES (ETH_HLEN + GUEST_MTU)

/* It is this same program, with this argument, and its socket for standard input. */
#define STACK_OPTION "--stack"

typedef struct {
    uid_t uid;
    GPid pid;
    int socket; /* each message is a frame, after one that says that it is ready */
} Stack;

Stack *stack_start(uid_t uid, GError **error);
void stack_stop(Stack *stack);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stack, stack_stop)
