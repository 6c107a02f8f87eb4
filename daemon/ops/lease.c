#include "daemon/ops/internal.h"

void record_set_text(char **field, const char *text)
{
    g_autofree char *old = *field;
    *field = g_strdup(text);
}

void record_set_machine(Sandbox *sandbox, const Checkpoint *checkpoint, const Vm *vm)
{
    VmRecord record = vm ? vm_next_record(vm) : (VmRecord){ .first_layer = 0 };
    sandbox->checkpoint = checkpoint ? checkpoint->id : 0;
    sandbox->first_layer = record.first_layer;
    record_set_text(&sandbox->vm, vm ? record.name : NULL);
    record_set_text(&sandbox->reason, NULL);
    sandbox->resumes = false;
}

VmRecord record_get_vm(const Sandbox *sandbox)
{
    VmRecord record = { .first_layer = sandbox->first_layer };
    g_strlcpy(record.name, sandbox->vm ? sandbox->vm : "", sizeof record.name);
    return record;
}

/* Only the daemon's own work goes on while it shuts down. */
static Lease *take_turn(Service *service, const char *id, Purpose purpose, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
    if (service->closing && purpose != FOR_DAEMON) {
        fail(error, ERROR_NO_CAPACITY, "the daemon is shutting down");
        return NULL;
    }

    Seat *seat = g_hash_table_lookup(service->seats, id);
    if (!seat) {
        seat = g_new0(Seat, 1);
        seat->id = g_strdup(id);
        g_hash_table_insert(service->seats, seat->id, seat);
    }
    service->leases++;
    for (guint64 turn = seat->next_turn++; seat->current_turn != turn;)
        g_cond_wait(&seat->turn_changed, &service->lock);

    if (purpose != FOR_QUEUE)
        spares_note_busy(service->spares, true);
    return g_memdup2(&(Lease){ .service = service, .seat = seat, .purpose = purpose },
                     sizeof(Lease));
}

Lease *lease_reserve(Service *service, const char *id, GError **error)
{
    return take_turn(service, id, FOR_CALLER, error);
}

Lease *lease_queue(Service *service, const char *work, const char *workspace, GError **error)
{
    g_autofree char *name = g_strjoin(" ", work, workspace, NULL);
    return take_turn(service, name, FOR_QUEUE, error);
}

Vm *lease_swap_vm(Lease *lease, Vm *vm)
{
    uint64_t private_bytes = vm ? vm_private_bytes(vm) : 0;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lease->service->lock);
    Vm *old = lease->seat->vm;
    lease->seat->vm = vm;
    lease->seat->private_bytes = private_bytes;
    lease->seat->routine = routine_new();
    return old;
}

void lease_lose_vm(Lease *lease, const char *why)
{
    g_warning("%s: %s", lease->seat->id, why);
    record_set_text(&lease->seat->loss, why);
    Vm *vm = lease_swap_vm(lease, NULL);
    if (vm)
        vm_kill(vm);
}

bool lease_save(Lease *lease, const Caller *caller, Status status, GError **error)
{
    lease->sandbox->status = status;
    return db_sandbox_save(lease->service->db, caller, lease->sandbox, error);
}

Sandbox *lease_result(Lease *lease, GError **error)
{
    return db_sandbox_get(lease->service->db, NULL, lease->seat->id, error);
}

bool lease_reload(Lease *lease, GError **error)
{
    g_clear_pointer(&lease->sandbox, sandbox_free);
    return (lease->sandbox = lease_result(lease, error));
}

Deed *lease_begin_deed(Lease *lease, const char *action, const char *target)
{
    return deed_begin(lease->service, &(Actor){ .workspace_id = lease->sandbox->workspace_id },
                      action, target);
}

/* Reads the record afresh, and makes its status true. */
static bool settle(Lease *lease, GError **error)
{
    const char *death = lease_vm(lease) ? vm_cause_of_death(lease_vm(lease)) : NULL;
    if (death)
        lease_lose_vm(lease, death);

    if (!lease_reload(lease, error))
        return false;
    Sandbox *sandbox = lease->sandbox;
    if (sandbox->status == STATUS_DELETED)
        return true;
    if (sandbox->status == STATUS_CREATING)
        return db_sandbox_remove(lease->service->db, sandbox->id, error) &&
               fail(error, ERROR_NOT_FOUND, "no such sandbox");

    Status status = lease_vm(lease) ? STATUS_RUNNING : sandbox->vm ? STATUS_ERROR : STATUS_STOPPED;
    if (status == sandbox->status)
        return true;
    const char *loss = lease->seat->loss;
    if (status == STATUS_ERROR && (loss || !sandbox->reason))
        record_set_text(&sandbox->reason, loss ? loss : "the VM ended");
    record_set_text(&sandbox->restoring_id, NULL);
    return lease_save(lease, NULL, status, error);
}

void lease_release(Lease *lease)
{
    Service *service = lease->service;
    Seat *seat = lease->seat;
    g_autoptr(GError) error = NULL;
    bool settled = settle(lease, &error) || error->code == ERROR_NOT_FOUND;
    if (settled)
        g_clear_pointer(&seat->loss, g_free);
    else if (!seat->unsettled)
        error_log(&error, seat->id);

    if (lease->purpose != FOR_QUEUE)
        spares_note_busy(service->spares, false);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
    if (lease->sandbox)
        routine_note_lease(&seat->routine, &lease->sandbox->policy, lease->purpose == FOR_CALLER);
    g_clear_pointer(&lease->sandbox, sandbox_free);
    g_free(lease);

    if (--service->leases == 0 && service->closing)
        g_cond_broadcast(&service->changed);
    seat->unsettled = !settled;
    if (++seat->current_turn != seat->next_turn || seat->vm || seat->unsettled) {
        g_cond_broadcast(&seat->turn_changed);
        return;
    }
    g_hash_table_remove(service->seats, seat->id);
    g_free(seat->id);
    g_free(seat);
}

static bool has_status(const Sandbox *sandbox, unsigned statuses, GError **error)
{
    if (statuses & STATUS_BIT(sandbox->status))
        return true;

    g_autoptr(GString) needed = g_string_new(NULL);
    for (Status status = 0; status < STATUS_COUNT; status++)
        if (statuses & STATUS_BIT(status))
            g_string_append_printf(needed, needed->len ? " or %s" : "%s", status_name(status));
    g_autofree char *why = sandbox->reason ? g_strdup_printf(" (%s)", sandbox->reason) : NULL;
    return fail(error, ERROR_INVALID_STATE, "the sandbox's status is %s%s, and this needs %s",
                status_name(sandbox->status), why ? why : "", needed->str);
}

Lease *lease_acquire(Service *service, const Caller *caller, const char *id, unsigned statuses,
                     GError **error)
{
    /* Another workspace's caller must not even wait for it. */
    g_autoptr(Sandbox) visible = db_sandbox_get(service->db, caller, id, error);
    g_autoptr(Lease) lease =
        visible ? take_turn(service, id, caller ? FOR_CALLER : FOR_DAEMON, error) : NULL;
    return lease && settle(lease, error) && has_status(lease->sandbox, statuses, error)
               ? g_steal_pointer(&lease)
               : NULL;
}

Lease *lease_acquire_for_snapshot(Service *service, const Caller *caller, const char *id,
                                  Snapshot **snapshot, GError **error)
{
    g_autoptr(Snapshot) before = db_snapshot_get(service->db, caller, id, error);
    g_autoptr(Lease) lease =
        before ? lease_acquire(service, caller, before->sandbox_id, ANY_STATUS, error) : NULL;
    *snapshot = lease ? db_snapshot_get(service->db, caller, id, error) : NULL;
    return *snapshot ? g_steal_pointer(&lease) : NULL;
}
