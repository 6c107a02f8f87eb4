#pragma once

#include "cli/invocation.h"

/* Makes a sandbox as the options say, and gives its record. `image` may be NULL. */
json_t *sandbox_create(const Invocation *call, const char *image, GError **error);

/* Prints a new sandbox's id, or with --json its record. */
void sandbox_announce(const Invocation *call, const json_t *sandbox);

/* The request's path is what follows the sandbox's. */
json_t *sandbox_send(Client *client, const char *id, Request request, GError **error);
