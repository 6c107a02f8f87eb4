#include "daemon/ops/routine.h"

#define LONGEST_SAMPLE (10 * G_TIME_SPAN_SECOND)
/* Of one core. An idle guest's timers take less, and any build takes more. */
#define BUSY_PERCENT 5

/* In less processor time than this, a guest changes too little to matter. */
#define SOME_WORK (5 * G_TIME_SPAN_MILLISECOND)

Routine routine_new(void)
{
    gint64 now = g_get_monotonic_time();
    return (Routine){ .last_scheduled = now, .last_active = now, .sampled_at = now };
}

void routine_note_lease(Routine *routine, const Policy *policy, bool for_caller)
{
    gint64 now = g_get_monotonic_time();
    if (for_caller)
        routine->last_active = now;
    if (!routine->policy.snapshot_every_seconds)
        routine->last_scheduled = now;
    routine->policy = *policy;
}

bool routine_snapshot_is_due(Routine *routine)
{
    gint64 now = g_get_monotonic_time();
    GTimeSpan interval = routine->policy.snapshot_every_seconds * G_TIME_SPAN_SECOND;
    if (!interval || now - routine->last_scheduled < interval)
        return false;
    routine->last_scheduled = now;
    return true;
}

bool routine_has_been_idle(const Routine *routine)
{
    GTimeSpan patience = routine->policy.idle_stop_seconds * G_TIME_SPAN_SECOND;
    return patience && g_get_monotonic_time() - routine->last_active >= patience;
}

bool routine_is_idle(Routine *routine, const Vm *vm)
{
    gint64 now = g_get_monotonic_time();
    GTimeSpan patience = routine->policy.idle_stop_seconds * G_TIME_SPAN_SECOND;
    if (patience && vm_runs_commands(vm))
        routine->last_active = now;

    GTimeSpan elapsed = now - routine->sampled_at;
    if (!patience || elapsed < MIN(patience, LONGEST_SAMPLE))
        return false;

    GTimeSpan cpu_time = vm_cpu_time(vm);
    if ((cpu_time - routine->cpu_time) * 100 > elapsed * BUSY_PERCENT)
        routine->last_active = now;
    routine->sampled_at = now;
    routine->cpu_time = cpu_time;
    return routine_has_been_idle(routine);
}

bool routine_is_in_lull(Routine *routine, const Vm *vm)
{
    gint64 now = g_get_monotonic_time();
    GTimeSpan cpu_time = vm_cpu_time(vm);
    bool rests = (cpu_time - routine->cpu_time_at_glance) * 100 <=
                 (now - routine->glanced_at) * BUSY_PERCENT;
    routine->glanced_at = now;
    routine->cpu_time_at_glance = cpu_time;

    if (!rests || cpu_time - routine->cpu_time_at_lull < SOME_WORK || vm_is_writing_ahead(vm))
        return false;
    routine->cpu_time_at_lull = cpu_time;
    return true;
}
