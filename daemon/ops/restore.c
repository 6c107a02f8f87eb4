#include "daemon/ops/internal.h"

static void take_on_snapshot(Sandbox *sandbox, const Snapshot *snapshot)
{
    session_set(&sandbox->session, &snapshot->session);
    record_set_text(&sandbox->head_snapshot_id, snapshot->id);
    record_set_text(&sandbox->restoring_id, NULL);
}

static GTimeSpan age_of(const Snapshot *snapshot)
{
    g_autoptr(GDateTime) taken = g_date_time_new_from_iso8601(snapshot->created_at, NULL);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    return MAX(g_date_time_difference(now, taken), 0);
}

/* The guest runs only once the record names its new base. Until then its old disk is whole. */
static bool rewind_in_place(Lease *lease, Checkpoint *target, GError **error)
{
    Vm *vm = lease_vm(lease);
    if (!vm_rewind(vm, target, error))
        return false;

    uint64_t first_layer = lease->sandbox->first_layer;
    record_set_machine(lease->sandbox, target, vm);
    if (!lease_save(lease, NULL, STATUS_RUNNING, error)) {
        /* The VM that replaces this one must find all of its layers, to remove them. */
        lease->sandbox->first_layer = first_layer;
        return false;
    }
    vm_commit_rewind(vm, target);
    return vm_run(vm, lease->sandbox->id, error) && vm_await_guest(vm, VM_REUSED, error);
}

bool restore_leased(Lease *lease, const Caller *caller, const Snapshot *snapshot, GError **error)
{
    Service *service = lease->service;
    Sandbox *sandbox = lease->sandbox;
    g_autoptr(Checkpoint) target = checkpoint_open(service->store, snapshot->checkpoint, error);
    if (!target)
        return false;

    if (sandbox->status == STATUS_STOPPED) {
        take_on_snapshot(sandbox, snapshot);
        record_set_machine(sandbox, target, NULL);
        return checkpoint_verify(target, error) && lease_save(lease, caller, STATUS_STOPPED, error);
    }

    Machine machine;
    Vm *vm = lease_vm(lease);
    g_autoptr(Admission) admission = vm ? NULL : admission_request(service, 1, error);
    if ((!vm && !admission) || !hypervisor_prepare(service->hypervisor, target, &machine, error))
        return false;

    /* From here on, a daemon that dies leaves the restore for the next to finish. */
    record_set_text(&sandbox->restoring_id, snapshot->id);
    if (!lease_save(lease, caller, STATUS_STARTING, error))
        return false;
    take_on_snapshot(sandbox, snapshot);
    lease->seat->at_snapshot = true;

    if (vm && machine_equal(vm_machine(vm), &machine) &&
        age_of(snapshot) < service->hypervisor->longest_rewind) {
        g_autoptr(GError) failure = NULL;
        if (rewind_in_place(lease, target, &failure))
            return true;
        /* Half-placed RAM must never run. */
        lease_lose_vm(lease, failure->message);
    }
    return bring_up_sandbox(lease, NULL, target, error);
}

Sandbox *snapshot_restore(Service *service, const Caller *caller, const char *id, GError **error)
{
    g_autoptr(Snapshot) snapshot = NULL;
    g_autoptr(Lease) lease = lease_acquire_for_snapshot(service, caller, id, &snapshot, error);
    return lease && restore_leased(lease, caller, snapshot, error) ? lease_result(lease, error)
                                                                   : NULL;
}
