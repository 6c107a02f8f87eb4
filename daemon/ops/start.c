#include "daemon/ops/internal.h"

Checkpoint *lease_rescue_disk(Lease *lease, GError **error)
{
    const Sandbox *sandbox = lease->sandbox;
    g_autoptr(Checkpoint) held = checkpoint_open(lease->service->store, sandbox->checkpoint, error);
    if (!held)
        return NULL;

    VmRecord dead = record_get_vm(sandbox);
    MachineSize size = { sandbox->vcpus, sandbox->ram_mb, sandbox->disk_gb, sandbox->networked };
    return vm_rescue_disk(lease->service->hypervisor, held, &dead, size, error);
}

bool start_leased(Lease *lease, const Caller *caller, bool cold, GError **error)
{
    g_autoptr(Admission) admission = admission_request(lease->service, 1, error);
    if (!admission || !lease_save(lease, NULL, STATUS_STARTING, error))
        return false;

    g_autoptr(Checkpoint) target = cold || lease->sandbox->vm ? lease_rescue_disk(lease, error)
                                                              : lease_checkpoint(lease, error);
    return target && bring_up_sandbox(lease, caller, target, error);
}

Sandbox *sandbox_start(Service *service, const Caller *caller, const char *id, bool cold,
                       GError **error)
{
    unsigned startable = STATUS_BIT(STATUS_STOPPED) | STATUS_BIT(STATUS_ERROR);
    g_autoptr(Lease) lease = lease_acquire(service, caller, id, startable, error);
    return lease && start_leased(lease, caller, cold, error) ? lease_result(lease, error) : NULL;
}
