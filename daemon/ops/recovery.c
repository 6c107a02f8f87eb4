/* Picks up where the last daemon stopped, before any call is taken or anything is collected. */
#include "daemon/ops/internal.h"

static void adopt(Lease *lease, GHashTable *running)
{
    Service *service = lease->service;
    const Sandbox *sandbox = lease->sandbox;
    VmRecord record = record_get_vm(sandbox);
    g_autoptr(GError) error = NULL;
    g_autoptr(Checkpoint) base = checkpoint_open(service->store, sandbox->checkpoint, &error);
    Vm *vm = base ? vm_adopt(service->hypervisor, &record, base, &error) : NULL;
    if (!vm) {
        error_log(&error, sandbox->id);
        lease_lose_vm(lease, "the VM ended while the daemon was away");
        return;
    }
    vm_want_network(vm, sandbox->networked);
    lease_swap_vm(lease, vm);
    g_hash_table_add(running, g_strdup(record.name));
}

/* An interrupted capture needs only this. */
static void resume(Lease *lease)
{
    g_autoptr(GError) error = NULL;
    if (!vm_run_adopted(lease_vm(lease), lease->sandbox->id, &error))
        lease_lose_vm(lease, error->message);
}

static void redo_restore(Lease *lease)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Snapshot) snapshot =
        db_snapshot_get(lease->service->db, NULL, lease->sandbox->restoring_id, &error);
    if (!snapshot || !restore_leased(lease, NULL, snapshot, &error))
        lease_lose_vm(lease, error->message);
}

bool recover(Service *service, GError **error)
{
    g_autoptr(GPtrArray) sandboxes =
        db_sandbox_list(service->db, NULL, ANY_STATUS, (Page){ 0, 0 }, error);
    if (!sandboxes)
        return false;

    /* Releasing these settles every record. */
    g_autoptr(GPtrArray) leases = g_ptr_array_new_with_free_func((GDestroyNotify)lease_release);
    g_autoptr(GHashTable) running = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) recorded = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (guint i = 0; i < sandboxes->len; i++) {
        Sandbox *sandbox = sandboxes->pdata[i];
        Lease *lease = lease_reserve(service, sandbox->id, error);
        g_ptr_array_add(leases, lease);
        if (!lease_reload(lease, error))
            return false;
        if (!sandbox->vm)
            continue;

        VmRecord record = record_get_vm(sandbox);
        g_hash_table_insert(recorded, sandbox->vm, g_memdup2(&record, sizeof record));
        if (!sandbox->reason)
            adopt(lease, running);
    }
    if (!vm_remove_orphans(service->hypervisor, running, recorded, error))
        return false;

    for (guint i = 0; i < leases->len; i++) {
        Lease *lease = leases->pdata[i];
        if (lease->sandbox->restoring_id)
            redo_restore(lease);
        else if (lease_vm(lease))
            resume(lease);
        if (lease_vm(lease))
            spares_expect(service->spares, vm_machine(lease_vm(lease)));
    }
    g_clear_pointer(&leases, g_ptr_array_unref);
    return resume_all(service, error);
}
