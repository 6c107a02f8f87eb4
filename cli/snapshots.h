/* Each takes whole ids, and gives the daemon's reply. */
#pragma once

#include "cli/client.h"

/* `name` may be NULL. */
json_t *snapshot_take(Client *client, const char *sandbox_id, const char *name, GError **error);
json_t *snapshot_roll_back(Client *client, const char *id, GError **error);
json_t *snapshot_discard(Client *client, const char *id, GError **error);
