#pragma once

#include "api/call.h"

/* The narrowest scopes that may use a route; the full one may use any. ACCESS_OPERATOR also asks
 * for an operator's key, and ACCESS_KEY for a key itself and not a console's token. */
typedef enum {
    ACCESS_FULL = 0,
    ACCESS_READ_ONLY = 1 << 0,
    ACCESS_SANDBOXES = 1 << 1,
    ACCESS_TICKET = 1 << 2,
    ACCESS_PUBLIC = 1 << 3,
    ACCESS_OPERATOR = 1 << 4,
    ACCESS_KEY = 1 << 5,
    ACCESS_FLEET = 1 << 6, /* not even the full scope, unless it is an operator's */
} Access;

typedef bool (*Handler)(Call *call, GError **error);

struct Route {
    const char *action; /* its name in the audit log and the metrics */
    const char *method;
    const char *path; /* with at most one {id} */
    unsigned access;
    unsigned status;
    Handler handle;

    /* Answers a repeated call whose change was made but never reported.
     * A route without it ignores Idempotency-Key. */
    Handler replay;

    const char *fields; /* that the body may have, separated by spaces */

    /* For a body of any size: opens the call's `upload`, before `handle` ends it. */
    Handler begin_upload;
};

extern const Route routes[];
extern const size_t n_routes;

/* Sets the call's route and id. */
bool route_find(Call *call, const char *method, const char *path, GError **error);
