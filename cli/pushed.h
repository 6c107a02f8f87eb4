/* What the bucket holds. */
#pragma once

#include "cli/client.h"

/* As a collection, for client_send_to. */
#define PUSHED "bucket/snapshots"

/* All pages as one reply, newest first. Unless it is NULL, `sandbox` is the name, or the id or its
 * start, of the one that they were taken of. */
json_t *pushed_list(Client *client, const char *sandbox, GError **error);
