/* Long work asks, several times a second, whether it may go on. */
#pragma once

#include "daemon/util/error.h"

typedef struct {
    bool (*check)(void *context, GError **error);
    void *context;
} Permit;
