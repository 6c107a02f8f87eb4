/* From an id, the start of one, or a name, to the id. A whole id alone costs no call. */
#pragma once

#include "cli/client.h"

char *resolve_sandbox(Client *client, const char *text, GError **error);

/* Whether `text` alone has the form of a snapshot, which no sandbox has. */
bool resolve_means_snapshot(const char *text);

/* A name needs `sandbox`. If that is NULL, `text` may be SANDBOX:NAME. */
char *resolve_snapshot(Client *client, const char *sandbox, const char *text, GError **error);

/* The reply that lists the snapshots of `sandbox`, or all if that is NULL. */
json_t *resolve_list_snapshots(Client *client, const char *sandbox, GError **error);
