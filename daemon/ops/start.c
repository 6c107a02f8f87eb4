#include "daemon/ops/internal.h"

static Checkpoint *starting_point(Lease *lease, bool cold, GError **error)
{
    const Sandbox *sandbox = lease->sandbox;
    g_autoptr(Checkpoint) held = checkpoint_open(lease->service->store, sandbox->checkpoint, error);
    if (!held || (!cold && !sandbox->vm))
        return g_steal_pointer(&held);

    VmRecord dead = record_get_vm(sandbox);
    MachineSize size = { sandbox->vcpus, sandbox->ram_mb, sandbox->disk_gb };
    return vm_rescue_disk(lease->service->hypervisor, held, &dead, size, error);
}

Sandbox *sandbox_start(Service *service, const Caller *caller, const char *id, bool cold,
                       GError **error)
{
    unsigned startable = STATUS_BIT(STATUS_STOPPED) | STATUS_BIT(STATUS_ERROR);
    g_autoptr(Lease) lease = lease_acquire(service, caller, id, startable, error);
    g_autoptr(Admission) admission = lease ? admission_request(service, 1, error) : NULL;
    if (!admission || !lease_save(lease, NULL, STATUS_STARTING, error))
        return NULL;

    g_autoptr(Checkpoint) target = starting_point(lease, cold, error);
    return target && bring_up_sandbox(lease, caller, target, error) ? lease_result(lease, error)
                                                                    : NULL;
}
