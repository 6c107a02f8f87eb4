#pragma once

#include "cli/invocation.h"

/* Makes a sandbox as the options say, and gives its record. `image` may be NULL. */
json_t *sandbox_create(const Invocation *call, const char *image, GError **error);

/* Deletes a sandbox that this program made. A failure gets a notice. */
bool sandbox_discard(Client *client, const char *id);

/* The record of the sandbox that `text` names. */
json_t *sandbox_get(Client *client, const char *text, GError **error);

/* The request's path is what follows the sandbox's. */
json_t *sandbox_send(Client *client, const char *id, Request request, GError **error);
