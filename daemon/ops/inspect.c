/* Throwaway forks, in which the agent reads the files of one instant while the workload stays
 * frozen. They have no record, so after a crash they are removed like any orphan. */
#include "daemon/ops/internal.h"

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
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
    service->inspections = g_slist_prepend(service->inspections, inspection);
    return !service->closing || fail(error, ERROR_NO_CAPACITY, "the daemon is shutting down");
}

Inspection *inspection_open(Service *service, const Caller *caller, SubjectKind kind,
                            const char *id, GError **error)
{
    Admission *admission = admission_request(service, 1, error);
    if (!admission)
        return NULL;

    g_autoptr(Inspection) inspection = g_new0(Inspection, 1);
    inspection->admission = admission;
    Subject *subject = &inspection->subject;
    bool taken = kind == SUBJECT_SNAPSHOT ? take_snapshot(service, caller, id, subject, error)
                                          : take_sandbox(service, caller, id, subject, error);

    return taken && (inspection->vm = bring_up_paused(service, subject->checkpoint, error)) &&
                   enlist(inspection, error) &&
                   vm_run_frozen(inspection->vm, subject->sandbox->id, error)
               ? g_steal_pointer(&inspection)
               : NULL;
}

void inspection_close(Inspection *inspection)
{
    Service *service = inspection->admission->service;
    g_mutex_lock(&service->lock);
    service->inspections = g_slist_remove(service->inspections, inspection);
    g_mutex_unlock(&service->lock);

    g_clear_pointer(&inspection->vm, vm_destroy);
    subject_clear(&inspection->subject);
    admission_release(inspection->admission);
    g_free(inspection);
}

const Subject *inspection_subject(const Inspection *inspection)
{
    return &inspection->subject;
}

Channel *inspection_channel(const Inspection *inspection)
{
    return vm_channel(inspection->vm);
}

void inspections_abort(Service *service)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
    for (const GSList *item = service->inspections; item; item = item->next)
        vm_abort(((Inspection *)item->data)->vm);
}
