#include "daemon/ops/internal.h"

Sandbox *sandbox_delete(Service *service, const Caller *caller, const char *id, GError **error)
{
    g_autoptr(Lease) lease =
        lease_acquire(service, caller, id, RUNNING_OR_STOPPED | STATUS_BIT(STATUS_ERROR), error);
    if (!lease)
        return NULL;

    /* The record goes first: after a crash, a VM that no record names is removed. */
    Sandbox *sandbox = lease->sandbox;
    VmRecord layers = record_get_vm(sandbox);
    record_set_machine(sandbox, NULL, NULL);
    record_set_text(&sandbox->head_snapshot_id, NULL);
    g_clear_pointer(&sandbox->session.environment, g_strfreev);
    if (!lease_save(lease, caller, STATUS_DELETED, error))
        return NULL;

    Vm *vm = lease_swap_vm(lease, NULL);
    if (vm) {
        channel_disconnect(vm_channel(vm), ERROR_INVALID_STATE, "the sandbox was deleted");
        vm_kill(vm);
    }
    vm_remove_layers(service->hypervisor, &layers);
    store_note_garbage(service->store);
    return lease_result(lease, error);
}

bool snapshot_delete(Service *service, const Caller *caller, const char *id, GError **error)
{
    g_autoptr(Snapshot) snapshot = NULL;
    g_autoptr(Lease) lease = lease_acquire_for_snapshot(service, caller, id, &snapshot, error);
    if (!lease || !db_snapshot_delete(service->db, caller, snapshot, error))
        return false;
    store_note_garbage(service->store);
    return true;
}
