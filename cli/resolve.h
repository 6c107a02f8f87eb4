/* From an id, the start of one, or a name, to the id. A whole id alone costs no call. */
#pragma once

#include "cli/invocation.h"

typedef struct {
    const char *noun;
    const char *collection; /* in the route, and in the reply that lists them */
    const char *prefix;     /* of their ids */
} Kind;

extern const Kind kind_sandbox, kind_image, kind_key;

/* The reply that lists all of a kind. */
json_t *resolve_list(Client *client, const Kind *kind, GError **error);

char *resolve_sandbox(Client *client, const char *text, GError **error);

/* The ids of all operands, each once, so that a mistyped name is found before anything changes. */
GPtrArray *resolve_each(const Invocation *call, const Kind *kind, GError **error);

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
