#include "daemon/ops/internal.h"
#include "db/retention.h"

static bool check_unpinned(const Snapshot *snapshot, GError **error)
{
    return !snapshot->tags.pinned ||
           fail(error, ERROR_INVALID_STATE,
                "snapshot %s '%s' is pinned; unpin it, or force the delete", snapshot->id,
                snapshot->name);
}

static bool check_none_pinned(Db *db, const Caller *caller, const char *sandbox_id, GError **error)
{
    SnapshotFilter filter = { .sandbox_id = sandbox_id, .only_pinned = true };
    g_autoptr(GPtrArray) pinned = db_snapshot_list(db, caller, &filter, (Page){ 0, 1 }, error);
    return pinned && (!pinned->len || check_unpinned(pinned->pdata[0], error));
}

Sandbox *sandbox_delete(Service *service, const Caller *caller, const char *id, bool force,
                        GError **error)
{
    g_autoptr(Lease) lease =
        lease_acquire(service, caller, id, RUNNING_OR_STOPPED | STATUS_BIT(STATUS_ERROR), error);
    if (!lease || (!force && !check_none_pinned(service->db, caller, id, error)))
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

static bool forget_snapshot(Lease *lease, const Caller *caller, const char *id, GError **error)
{
    lease->seat->at_snapshot &= g_strcmp0(id, lease->sandbox->head_snapshot_id) != 0;
    bool deleted = db_snapshot_delete(lease->service->db, caller, id, error);
    store_note_garbage(lease->service->store);
    return deleted;
}

bool snapshot_delete(Service *service, const Caller *caller, const char *id, bool force,
                     GError **error)
{
    g_autoptr(Snapshot) snapshot = NULL;
    g_autoptr(Lease) lease = lease_acquire_for_snapshot(service, caller, id, &snapshot, error);
    return lease && (force || check_unpinned(snapshot, error)) &&
           forget_snapshot(lease, caller, id, error);
}

static bool delete_due_snapshots_of(Service *service, const char *sandbox_id, GError **error)
{
    g_autoptr(Lease) lease = lease_acquire(service, NULL, sandbox_id, ANY_STATUS, error);
    g_autoptr(GPtrArray) due =
        lease ? db_due_snapshots(service->db, lease->sandbox, NULL, error) : NULL;
    for (guint i = 0; due && i < due->len; i++) {
        GError *failure = NULL;
        Deed *deed = lease_begin_deed(lease, "snapshot.delete", due->pdata[i]);
        forget_snapshot(lease, NULL, due->pdata[i], &failure);
        if (!deed_conclude(deed, failure, error))
            return false;
    }
    return due != NULL;
}

bool delete_due_snapshots(Service *service, GError **error)
{
    g_autoptr(GPtrArray) sandboxes = db_sandboxes_with_due_snapshots(service->db, error);
    for (guint i = 0; sandboxes && i < sandboxes->len; i++)
        if (!delete_due_snapshots_of(service, sandboxes->pdata[i], error))
            return false;
    return sandboxes != NULL;
}
