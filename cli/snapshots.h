/* Each takes whole ids, and gives the daemon's reply. */
#pragma once

#include "cli/client.h"

/* The request's path is what follows the snapshot's. */
json_t *snapshot_send(Client *client, const char *id, Request request, GError **error);

/* `body` has the other fields, and gains the sandbox's id. */
json_t *snapshot_take(Client *client, const char *sandbox_id, json_t *body, GError **error);
json_t *snapshot_roll_back(Client *client, const char *id, GError **error);
json_t *snapshot_discard(Client *client, const char *id, bool is_forced, GError **error);
