/* A browser sends no headers with a WebSocket, a download or a link, so it shows a ticket: good
 * for one call about one sandbox or snapshot, or for one sign-in. Tickets live in memory. */
#pragma once

#include "api/call.h"

/* Sets the call's caller and environment to the ticket's, and spends it. */
bool ticket_redeem(Call *call, const char *name, GError **error);
