#include "daemon/ops/internal.h"

static char *default_name(Db *db, const char *sandbox_id, GError **error)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *stem = g_date_time_format(now, "snapshot-%Y%m%d-%H%M%S");
    for (guint number = 1;; number++) {
        g_autofree char *name =
            number == 1 ? g_strdup(stem) : g_strdup_printf("%s-%u", stem, number);
        g_autoptr(GError) refusal = NULL;
        if (db_snapshot_check_room(db, sandbox_id, name, &refusal))
            return g_steal_pointer(&name);
        if (refusal->code != ERROR_NAME_TAKEN) {
            g_propagate_error(error, g_steal_pointer(&refusal));
            return NULL;
        }
    }
}

Snapshot *snapshot_create(Service *service, const Caller *caller, const char *sandbox_id,
                          const char *name, GError **error)
{
    g_autoptr(Lease) lease = lease_acquire(service, caller, sandbox_id, RUNNING_OR_STOPPED, error);
    if (!lease)
        return NULL;

    g_autofree char *chosen = name ? NULL : default_name(service->db, sandbox_id, error);
    if (name ? !db_snapshot_check_room(service->db, sandbox_id, name, error) : !chosen)
        return NULL;
    name = name ? name : chosen;

    Vm *vm = lease_vm(lease);
    if (!vm)
        return db_snapshot_insert(service->db, caller, lease->sandbox, name, 0, 0, error);

    /* Durable before its row exists: a crash leaves an orphan, never a hollow snapshot. */
    CaptureCost cost;
    g_autoptr(Checkpoint) captured = vm_capture(vm, CAPTURE_AND_GO_ON, &cost, error);
    if (!captured)
        return NULL;
    record_set_machine(lease->sandbox, captured, vm);
    Snapshot *snapshot = db_snapshot_insert(service->db, caller, lease->sandbox, name,
                                            (int64_t)cost.added_bytes, cost.pause_us, error);
    if (snapshot)
        vm_commit_capture(vm, captured);
    return snapshot;
}
