#include "daemon/ops/internal.h"

bool lease_rebase(Lease *lease, Checkpoint *captured, GError **error)
{
    record_set_machine(lease->sandbox, captured, lease_vm(lease));
    if (!lease_save(lease, NULL, STATUS_RUNNING, error))
        return false;
    vm_commit_capture(lease_vm(lease), captured);
    return true;
}

Checkpoint *lease_checkpoint(Lease *lease, GError **error)
{
    Vm *vm = lease_vm(lease);
    if (!vm)
        return checkpoint_open(lease->service->store, lease->sandbox->checkpoint, error);

    CaptureCost cost;
    g_autoptr(Checkpoint) captured = vm_capture(vm, CAPTURE_AND_GO_ON, &cost, error);
    return captured && lease_rebase(lease, captured, error) ? g_steal_pointer(&captured) : NULL;
}

GStrv sandbox_fork(Service *service, const Caller *caller, const char *id, guint count,
                   const SandboxOptions *options, GError **error)
{
    g_autoptr(Lease) parent = lease_acquire(service, caller, id, RUNNING_OR_STOPPED, error);
    g_autoptr(Admission) admission = parent ? admission_request(service, count, error) : NULL;
    g_autoptr(Checkpoint) origin = admission ? lease_checkpoint(parent, error) : NULL;
    if (!origin)
        return NULL;

    /* The parent need not wait for its children. */
    g_autoptr(Sandbox) pattern = g_steal_pointer(&parent->sandbox);
    g_clear_pointer(&parent, lease_release);
    record_set_text(&pattern->parent_id, id);
    return spawn(admission, caller, pattern, options, origin, error);
}
