#include "daemon/ops/internal.h"

static const char *const reasons[] = {
    [STOP_AS_ASKED] = NULL,
    [STOP_FOR_MEMORY] = "stopped because the host ran short of memory; its RAM is kept",
    [STOP_FOR_IDLENESS] = "stopped because it was idle; its RAM is kept",
    [STOP_FOR_SHUTDOWN] = "stopped because the host shut down; its RAM is kept",
};

static bool stop_leased(Lease *lease, const Caller *caller, StopCause cause, GError **error)
{
    Vm *vm = lease_vm(lease);
    CaptureCost cost;
    g_autoptr(Checkpoint) captured = lease_save(lease, NULL, STATUS_STOPPING, error)
                                         ? vm_capture(vm, CAPTURE_AND_STAY_PAUSED, &cost, error)
                                         : NULL;
    if (!captured)
        return false;

    record_set_machine(lease->sandbox, captured, NULL);
    record_set_text(&lease->sandbox->reason, reasons[cause]);
    lease->sandbox->resumes = cause == STOP_FOR_SHUTDOWN;
    if (!lease_save(lease, caller, STATUS_STOPPED, error)) {
        vm_go_on(vm, NULL);
        return false;
    }

    channel_disconnect(vm_channel(vm), ERROR_INVALID_STATE, "the sandbox was stopped");
    vm_destroy(lease_swap_vm(lease, NULL));
    return true;
}

bool stop_unasked(Lease *lease, StopCause cause, GError **error)
{
    GError *failure = NULL;
    Deed *deed = lease_begin_deed(lease, "sandbox.stop", lease->sandbox->id);
    stop_leased(lease, NULL, cause, &failure);
    return deed_conclude(deed, failure, error);
}

Sandbox *sandbox_stop(Service *service, const Caller *caller, const char *id, GError **error)
{
    g_autoptr(Lease) lease = lease_acquire(service, caller, id, STATUS_BIT(STATUS_RUNNING), error);
    return lease && stop_leased(lease, caller, STOP_AS_ASKED, error) ? lease_result(lease, error)
                                                                     : NULL;
}
