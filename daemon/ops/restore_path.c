/* Compares a path in a snapshot with the sandbox's, and undoes the changes as an import would make
 * them. What is the same stays in place, and so do the directories that programs work in. */
#include "daemon/ops/inside.h"
#include "daemon/ops/internal.h"
#include "daemon/ops/pair.h"

#define COPY_TIMEOUT (1 * G_TIME_SPAN_HOUR)

/* The importer would wait for a thaw, and could not reach what a mount hides. */
static bool check_reachable(const Pair *pair, const char *path, GError **error)
{
    if (pair->was_frozen[SIDE_AFTER])
        return fail(error, ERROR_INVALID_STATE,
                    "the sandbox's filesystem is frozen; thaw it first");
    g_autofree char *on_disk = inspector_resolve(&pair->inspectors[SIDE_AFTER], path, error);
    return on_disk != NULL;
}

static char *send_reversal(Service *service, const Caller *caller, const Snapshot *snapshot,
                           const char *path, const Sink *importer, RevertCounts *counts,
                           GError **error)
{
    g_autoptr(Pair) pair = pair_open(service, caller, snapshot, NULL, error);
    g_autofree char *resolved = pair ? pair_resolve(pair, path, error) : NULL;
    if (!resolved || !check_reachable(pair, resolved, error))
        return NULL;
    g_autoptr(GPtrArray) changes = pair_compare(pair, resolved, true, error);
    if (!changes)
        return NULL;

    uint64_t disk_bytes = inspection_subject(pair->forks[SIDE_BEFORE])->sandbox->disk_gb * GIB;
    pair_allow(pair, COPY_TIMEOUT);
    return revert_send(pair->inspectors, resolved, changes, disk_bytes, importer, counts, error)
               ? g_steal_pointer(&resolved)
               : NULL;
}

/* Under the lease, so that no snapshot, restore or new command meets half of the change. */
static bool commit(Service *service, const Caller *caller, const char *sandbox_id,
                   Transfer *importer, GError **error)
{
    Sink input = transfer_sink(importer);
    g_autoptr(Lease) lease =
        lease_acquire(service, caller, sandbox_id, STATUS_BIT(STATUS_RUNNING), error);
    return lease && revert_commit(&input, error) &&
           transfer_read(importer, &(char){ 0 }, 1, error) >= 0 &&
           lease_save(lease, caller, STATUS_RUNNING, error);
}

char *snapshot_restore_path(Service *service, const Caller *caller, const char *id,
                            const char *path, RevertCounts *counts, GError **error)
{
    /* Started first, so that a restore meanwhile breaks it and the changes are not misapplied. */
    Command import = { .program = PROGRAM_IMPORT, .directory = "/" };
    g_autoptr(Snapshot) snapshot = db_snapshot_get(service->db, caller, id, error);
    g_autoptr(Transfer) importer =
        snapshot ? transfer_new(sandbox_run(service, caller, snapshot->sandbox_id, &import, error),
                                "the restore")
                 : NULL;
    if (!importer)
        return NULL;

    Sink input = transfer_sink(importer);
    g_autofree char *resolved =
        send_reversal(service, caller, snapshot, path, &input, counts, error);
    if (!resolved || !commit(service, caller, snapshot->sandbox_id, importer, error))
        return NULL;

    /* Waits for the guest to clear away what it has displaced. */
    transfer_finish(importer, NULL);
    return g_steal_pointer(&resolved);
}
