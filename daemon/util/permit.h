/* Long work asks, several times a second, whether it may go on. */
#pragma once

#include "daemon/util/error.h"

#define PERMIT_INTERVAL_MS 100

typedef struct {
    bool (*check)(void *context, GError **error);
    void *context;
} Permit;

static inline bool permit_holds(Permit permit, GError **error)
{
    return permit.check(permit.context, error);
}
