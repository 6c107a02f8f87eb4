/* Two throwaway forks to compare, with an inspector running in each. */
#pragma once

#include "daemon/diff/compare.h"
#include "daemon/ops/inspect.h"
#include "daemon/vm/transfer.h"

#define MAX_CHANGES_BYTES (256 * MIB)

typedef struct {
    Inspection *forks[SIDE_COUNT];
    Transfer *transfers[SIDE_COUNT];
    Inspector inspectors[SIDE_COUNT];
    GPtrArray *processes[SIDE_COUNT];
    bool was_frozen[SIDE_COUNT]; /* the filesystem, by the guest's own doing */
} Pair;

/* Sets a snapshot against another, or with no `to` against its own sandbox. */
Pair *pair_open(Service *service, const Caller *caller, const Snapshot *snapshot, const char *to,
                GError **error);

/* With the checkpoints of an earlier pair, to read the files that it found. */
Pair *pair_reopen(Service *service, const char *sandbox_id,
                  Checkpoint *const checkpoints[SIDE_COUNT], GError **error);

/* Only SIDE_BEFORE, for a disk whose filesystem is written out and frozen. */
Pair *pair_open_half(Service *service, const Caller *caller, const char *id, GError **error);

void pair_close(Pair *pair);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pair, pair_close)

/* Sets how long each inspector may keep us waiting from now on, in all. */
void pair_allow(const Pair *pair, GTimeSpan time);

/* Makes a caller's path one for a Scope. */
char *pair_resolve(const Pair *pair, const char *path, GError **error);

/* As compare_files. Once for a pair. */
GPtrArray *pair_compare(const Pair *pair, const char *path, bool counts_times, GError **error);
