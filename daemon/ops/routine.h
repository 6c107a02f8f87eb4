/* When a running sandbox's policy calls for something. Times are on the monotonic clock. */
#pragma once

#include "daemon/vm/vm.h"
#include "db/sandboxes.h"

typedef struct {
    Policy policy;
    gint64 last_scheduled;
    gint64 last_active;
    gint64 sampled_at;
    GTimeSpan cpu_time; /* at that sample */
} Routine;

Routine routine_new(void);

/* At the end of each lease. */
void routine_note_lease(Routine *routine, const Policy *policy, bool for_caller);

/* Ask these at least once a second. Neither says yes twice in quick succession. */
bool routine_snapshot_is_due(Routine *routine);
bool routine_is_idle(Routine *routine, const Vm *vm);

/* Whether nothing has happened since routine_is_idle said yes. */
bool routine_has_been_idle(const Routine *routine);
