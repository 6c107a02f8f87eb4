/* Throwaway forks, in which the agent reads the files of one instant while the workload stays
 * frozen. They have no record, so after a crash they are removed like any orphan. */
#include "daemon/ops/inside.h"
#include "daemon/ops/internal.h"

#define KEEP_FORK_FOR (10 * G_TIME_SPAN_SECOND)
#define MAX_KEPT_FORKS 4

/* Less than for a sandbox, since nothing else runs here. */
#define FORK_STALL_TIMEOUT (30 * G_TIME_SPAN_SECOND)

struct Inspection {
    Admission *admission;
    Vm *vm;
    Subject subject;
};

static void subject_clear(Subject *subject)
{
    g_clear_pointer(&subject->checkpoint, checkpoint_release);
    g_clear_pointer(&subject->sandbox, sandbox_free);
}

static bool take_snapshot(Service *service, const Caller *caller, const char *id, Subject *subject,
                          GError **error)
{
    g_autoptr(Snapshot) snapshot = NULL;
    g_autoptr(Lease) lease = lease_acquire_for_snapshot(service, caller, id, &snapshot, error);
    if (!lease)
        return false;

    subject->sandbox = g_steal_pointer(&lease->sandbox);
    session_set(&subject->sandbox->session, &snapshot->session);
    return (subject->checkpoint = checkpoint_open(service->store, snapshot->checkpoint, error));
}

static bool take_sandbox(Service *service, const Caller *caller, const char *id, Subject *subject,
                         GError **error)
{
    g_autoptr(Lease) lease = lease_acquire(service, caller, id, RUNNING_OR_STOPPED, error);
    if (!lease || !(subject->checkpoint = lease_checkpoint(lease, error)))
        return false;

    subject->sandbox = g_steal_pointer(&lease->sandbox);
    return true;
}

static bool enlist(Inspection *inspection, GError **error)
{
    Service *service = inspection->admission->service;
    g_mutex_lock(&service->lock);
    service->inspections = g_slist_prepend(service->inspections, inspection);
    g_mutex_unlock(&service->lock);
    return permit_holds(service_permit(service), error);
}

/* For as long as a call has it, so that starting spares does not compete with its guest. */
static Inspection *use(Inspection *inspection)
{
    if (inspection)
        spares_note_busy(inspection->admission->service->spares, true);
    return inspection;
}

static Inspection *inspection_new(Service *service, GError **error)
{
    Admission *admission = admission_request(service, 1, error);
    if (!admission)
        return NULL;

    Inspection *inspection = g_atomic_rc_box_new0(Inspection);
    inspection->admission = admission;
    return use(inspection);
}

static bool start_fork(Inspection *inspection, GError **error)
{
    const Subject *subject = &inspection->subject;
    inspection->vm = bring_up_paused(inspection->admission->service, subject->checkpoint, error);
    return inspection->vm && enlist(inspection, error) &&
           vm_run_frozen(inspection->vm, subject->sandbox->id, error);
}

Inspection *inspection_open(Service *service, const Caller *caller, SubjectKind kind,
                            const char *id, GError **error)
{
    g_autoptr(Inspection) inspection = inspection_new(service, error);
    if (!inspection)
        return NULL;

    Subject *subject = &inspection->subject;
    bool taken = kind == SUBJECT_SNAPSHOT ? take_snapshot(service, caller, id, subject, error)
                                          : take_sandbox(service, caller, id, subject, error);
    return taken && start_fork(inspection, error) ? g_steal_pointer(&inspection) : NULL;
}

Inspection *inspection_reopen(Service *service, const char *sandbox_id, Checkpoint *checkpoint,
                              GError **error)
{
    g_autoptr(Inspection) inspection = inspection_new(service, error);
    if (!inspection)
        return NULL;

    inspection->subject = (Subject){ db_sandbox_get(service->db, NULL, sandbox_id, error),
                                     checkpoint_ref(checkpoint) };
    return inspection->subject.sandbox && start_fork(inspection, error)
               ? g_steal_pointer(&inspection)
               : NULL;
}

static void inspection_clear(gpointer data)
{
    Inspection *inspection = data;
    Service *service = inspection->admission->service;
    g_mutex_lock(&service->lock);
    service->inspections = g_slist_remove(service->inspections, inspection);
    g_mutex_unlock(&service->lock);

    g_clear_pointer(&inspection->vm, vm_destroy);
    subject_clear(&inspection->subject);
    admission_release(inspection->admission);
}

void inspection_close(Inspection *inspection)
{
    spares_note_busy(inspection->admission->service->spares, false);
    g_atomic_rc_box_release_full(inspection, inspection_clear);
}

const Subject *inspection_subject(const Inspection *inspection)
{
    return &inspection->subject;
}

Channel *inspection_channel(const Inspection *inspection)
{
    return vm_channel(inspection->vm);
}

Vm *inspection_vm(const Inspection *inspection)
{
    return inspection->vm;
}

Keeper *inspections_keeper(Db *db)
{
    return keeper_new(db, KEEP_FORK_FOR, MAX_KEPT_FORKS, inspection_clear);
}

static Inspection *open_kept(Service *service, const Caller *caller, const char *id, GError **error)
{
    /* A kept fork is no proof that this caller may see the snapshot, or that it still exists. */
    g_autoptr(Snapshot) snapshot = db_snapshot_get(service->db, caller, id, error);
    if (!snapshot)
        return NULL;
    g_autoptr(Inspection) kept = use(keeper_get(service->kept_forks, id));
    if (kept && !vm_cause_of_death(kept->vm))
        return g_steal_pointer(&kept);

    Inspection *inspection = inspection_open(service, caller, SUBJECT_SNAPSHOT, id, error);
    if (inspection)
        keeper_put(service->kept_forks, id, inspection, 1, (const char *[]){ id, NULL });
    return inspection;
}

Transfer *snapshot_run(Service *service, const Caller *caller, const char *id,
                       const Command *command, const char *subject, GError **error)
{
    g_autoptr(Inspection) fork = open_kept(service, caller, id, error);
    Transfer *transfer =
        fork ? transfer_new(run_in_session(inspection_channel(fork),
                                           &fork->subject.sandbox->session, command, error),
                            subject)
             : NULL;
    if (!transfer)
        return NULL;

    transfer_set_patience(transfer, FORK_STALL_TIMEOUT, TRANSFER_NO_LIMIT);
    transfer_hold(transfer, g_steal_pointer(&fork), (GDestroyNotify)inspection_close);
    return transfer;
}

void inspections_abort(Service *service)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
    for (const GSList *item = service->inspections; item; item = item->next)
        vm_abort(((Inspection *)item->data)->vm);
}
