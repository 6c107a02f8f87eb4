#pragma once

#include "api/call.h"

/* Sets the call's caller, and checks that its key may use the route. */
bool auth_check(Call *call, GError **error);

bool auth_is_read_only(const Caller *caller);

/* Writes the address and a full key for this host's own clients. The key of the last run is kept
 * while it is valid. */
bool auth_write_client_file(Service *service, const char *url, GError **error);
