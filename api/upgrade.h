/* Turns a call into a WebSocket that carries a stream. */
#pragma once

#include "api/call.h"

/* Checks the client's half of the handshake and its origin, and gives our answer to its key. */
char *upgrade_prepare(const Call *call, GError **error);

/* Takes over `stream`, and gives false if that is NULL. */
bool upgrade_accept(Call *call, const char *answer, Stream *stream);
