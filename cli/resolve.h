/* From an id, the start of one, or a name, to the id. A whole id alone costs no call. */
#pragma once

#include "cli/invocation.h"

typedef char *Resolver(Client *client, const char *text, GError **error);
Resolver resolve_sandbox, resolve_image, resolve_key;

/* The ids of all operands, each once, so that a mistyped name is found before anything changes. */
GPtrArray *resolve_each(const Invocation *call, Resolver *resolve, GError **error);

/* Whether `text` is `id`, or its prefix and some more of it. */
bool resolve_abbreviates(const char *text, const char *id, const char *prefix);

/* Whether `text` alone has the form of a snapshot, which no sandbox has. */
bool resolve_means_snapshot(const char *text);

/* A name needs `sandbox`. If that is NULL, `text` may be SANDBOX:NAME. */
char *resolve_snapshot(Client *client, const char *sandbox, const char *text, GError **error);

/* For operands that begin with [SANDBOX] SNAPSHOT. `*next` is the index of the one after them,
 * and from `min_more` to `max_more` must follow. */
char *resolve_leading_snapshot(const Invocation *call, guint min_more, guint max_more, guint *next,
                               GError **error);

/* For operands that are [SANDBOX] SNAPSHOT. */
char *resolve_sole_snapshot(const Invocation *call, GError **error);

/* The same, among those in the bucket. */
char *resolve_pushed(const Invocation *call, GError **error);

/* The reply that lists the snapshots of `sandbox`, or all if that is NULL. `labels` is an array of
 * KEY=VALUE that they must have, or NULL. */
json_t *resolve_list_snapshots(Client *client, const char *sandbox, const json_t *labels,
                               GError **error);
