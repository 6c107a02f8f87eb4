/* A browser's WebSocket sends no headers, so it shows a ticket: good for one attach to one sandbox,
 * within 30 s. Tickets live in memory. */
#pragma once

#include "api/call.h"

/* Sets the call's caller and environment to the ticket's, and spends it. */
bool ticket_redeem(Call *call, const char *name, GError **error);
