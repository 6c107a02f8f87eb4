#include "daemon/ops/internal.h"

bool stop_leased(Lease *lease, const Caller *caller, const char *reason, GError **error)
{
    Vm *vm = lease_vm(lease);
    CaptureCost cost;
    g_autoptr(Checkpoint) captured = lease_save(lease, NULL, STATUS_STOPPING, error)
                                         ? vm_capture(vm, CAPTURE_AND_STAY_PAUSED, &cost, error)
                                         : NULL;
    if (!captured)
        return false;

    record_set_machine(lease->sandbox, captured, NULL);
    record_set_text(&lease->sandbox->reason, reason);
    if (!lease_save(lease, caller, STATUS_STOPPED, error)) {
        vm_go_on(vm, NULL);
        return false;
    }

    channel_disconnect(vm_channel(vm), ERROR_INVALID_STATE, "the sandbox was stopped");
    vm_destroy(lease_swap_vm(lease, NULL));
    return true;
}

Sandbox *sandbox_stop(Service *service, const Caller *caller, const char *id, GError **error)
{
    g_autoptr(Lease) lease = lease_acquire(service, caller, id, STATUS_BIT(STATUS_RUNNING), error);
    return lease && stop_leased(lease, caller, NULL, error) ? lease_result(lease, error) : NULL;
}
