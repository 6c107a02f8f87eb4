/* Carries a command's input and output over a WebSocket, as openapi.yaml describes for attach.
 * Either side is read only while the other has room. */
#pragma once

#include "daemon/vm/channel.h"

#include <microhttpd.h>

/* Takes over `stream`, and works on a thread of its own until it closes `upgrade`. `received` is
 * what the client sent behind its request. */
void relay_start(Stream *stream, int socket, const char *received, size_t size,
                 struct MHD_UpgradeResponseHandle *upgrade);
