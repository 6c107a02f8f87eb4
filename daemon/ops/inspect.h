/* Throwaway forks, for this folder's files. */
#pragma once

#include "daemon/ops/keeper.h"
#include "daemon/ops/ops.h"
#include "daemon/vm/vm.h"

typedef struct Inspection Inspection;

typedef struct {
    Sandbox *sandbox; /* with the session of that instant */
    Checkpoint *checkpoint;
} Subject;

Inspection *inspection_open(Service *service, const Caller *caller, SubjectKind kind,
                            const char *id, GError **error);

/* Another fork of an earlier subject's checkpoint, with the sandbox's present session. */
Inspection *inspection_reopen(Service *service, const char *sandbox_id, Checkpoint *checkpoint,
                              GError **error);

void inspection_close(Inspection *inspection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inspection, inspection_close)

const Subject *inspection_subject(const Inspection *inspection);
Channel *inspection_channel(const Inspection *inspection);
Vm *inspection_vm(const Inspection *inspection);

/* Ends their processes, since a slow reader must not hold up a shutdown. */
void inspections_abort(Service *service);

/* For the forks that snapshots are read in, and for the diffs that have more pages. */
Keeper *inspections_keeper(Db *db);
Keeper *diffs_keeper(Db *db);
