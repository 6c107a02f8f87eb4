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

    gint64 glanced_at;
    GTimeSpan cpu_time_at_glance;
    GTimeSpan cpu_time_at_lull;
} Routine;

Routine routine_new(void);

/* At the end of each lease. */
void routine_note_lease(Routine *routine, const Policy *policy, bool for_caller);

/* Ask these at least once a second. None says yes twice in quick succession. */
bool routine_snapshot_is_due(Routine *routine);
bool routine_is_idle(Routine *routine, const Vm *vm);
bool routine_is_in_lull(Routine *routine, const Vm *vm); /* it has worked, and now rests */

/* Whether nothing has happened since routine_is_idle said yes. */
bool routine_has_been_idle(const Routine *routine);
