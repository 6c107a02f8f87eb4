/* Accounts for one call, or one piece of the daemon's own work: in the metrics, and unless it only
 * reads records, in the audit log and with a line in the daemon's log. */
#pragma once

#include "daemon/ops/ops.h"
#include "db/audit.h"

typedef struct Deed Deed;

/* `action` must be a constant. With no `actor`, it is only counted. `target` and `result` are kept
 * only if they are ids, so that no text of a caller's reaches a log. */
Deed *deed_begin(Service *service, const Actor *actor, const char *action, const char *target);

/* For what is known only afterwards. A target that it has already stays. */
void deed_describe(Deed *deed, const char *target, const char *result);

/* Frees it. `outcome` is "ok", or a constant that says what went wrong. */
void deed_end(Deed *deed, const char *outcome);

/* Ends it with `failure`, which may be NULL, and moves that to `error`. Gives whether all went
 * well. */
bool deed_conclude(Deed *deed, GError *failure, GError **error);
