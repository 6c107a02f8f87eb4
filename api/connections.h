/* Keeps any client from holding what others need. A connection that breaks a limit is shut down,
 * which its thread then notices. */
#pragma once

#include "db/callers.h"

#include <microhttpd.h>

#define MAX_CONNECTIONS 4096
#define IDLE_TIMEOUT_S 120

/* For MHD_OPTION_NOTIFY_CONNECTION. */
void connections_notify(void *unused, struct MHD_Connection *connection, void **context,
                        enum MHD_ConnectionNotificationCode code);

const char *connection_address(struct MHD_Connection *connection);

/* Counts it against the caller's workspace, and ends it when the key is revoked or expires. */
bool connection_claim(struct MHD_Connection *connection, const Caller *caller, GError **error);

/* Counts a body that is held in memory against the same workspace, until the next request. */
bool connection_hold(struct MHD_Connection *connection, uint64_t bytes, GError **error);

typedef enum {
    AWAITING_REQUEST,
    AWAITING_BODY,
    AWAITING_NOTHING, /* our own work, or a stream of any length */
} Awaiting;

/* However steadily a client trickles, what is awaited must be whole in time. */
void connection_await(struct MHD_Connection *connection, Awaiting what);

/* Ends the connections that last showed this key, or the token of this sign-in. */
void connections_cut(const char *id, const struct MHD_Connection *spared);
