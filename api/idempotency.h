#pragma once

#include "api/call.h"

/* Runs the call's handler, unless the same Idempotency-Key has already made its change; then the
 * reply is the earlier one. A repeat that comes while the first is under way waits for it. */
bool idempotency_handle(Call *call, GError **error);
