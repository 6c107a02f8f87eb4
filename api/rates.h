#pragma once

#include "daemon/util/error.h"

/* Counts one call against `client`, who may make `per_second` and bank two seconds' worth. With 0,
 * any number. A client that is refused has room again within a second. */
bool rate_take(const char *client, int per_second, GError **error);
