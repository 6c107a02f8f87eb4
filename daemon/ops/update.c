/* Changes to records alone. */
#include "daemon/ops/internal.h"
#include "daemon/util/environment.h"

void policy_apply(Policy *policy, const PolicyChange *change)
{
    if (change->sets_retention)
        policy->retention = change->to.retention;
    if (change->sets_schedule)
        policy->snapshot_every_seconds = change->to.snapshot_every_seconds;
    if (change->sets_idle_stop)
        policy->idle_stop_seconds = change->to.idle_stop_seconds;
    if (change->sets_auto_push)
        policy->auto_push = change->to.auto_push;
}

Sandbox *sandbox_update(Service *service, const Caller *caller, const char *id,
                        const SandboxOptions *options, GError **error)
{
    g_autoptr(Lease) lease =
        lease_acquire(service, caller, id, RUNNING_OR_STOPPED | STATUS_BIT(STATUS_ERROR), error);
    if (!lease)
        return NULL;

    const Session *session = &options->session;
    Session *current = &lease->sandbox->session;
    g_auto(GStrv) environment = environment_overlay(
        NULL, session->environment ? session->environment : current->environment);
    session_set(current, &(Session){ session->directory ? session->directory : current->directory,
                                     environment });
    lease->seat->at_snapshot &= !session->directory && !session->environment;

    policy_apply(&lease->sandbox->policy, &options->policy);
    return lease_save(lease, caller, lease->sandbox->status, error) ? lease_result(lease, error)
                                                                    : NULL;
}

Snapshot *snapshot_update(Service *service, const Caller *caller, const char *id,
                          const TagsChange *change, GError **error)
{
    g_autoptr(Snapshot) snapshot = NULL;
    g_autoptr(Lease) lease = lease_acquire_for_snapshot(service, caller, id, &snapshot, error);
    if (!lease)
        return NULL;

    const Tags *now = &snapshot->tags;
    Tags tags = { (change->sets_labels ? &change->to : now)->labels,
                  (change->sets_pin ? &change->to : now)->pinned,
                  (change->sets_expiry ? &change->to : now)->expires_at };
    return db_snapshot_set_tags(service->db, caller, id, &tags, error)
               ? db_snapshot_get(service->db, caller, id, error)
               : NULL;
}
