/* The operations that see inside snapshots. Paths may be relative to the snapshot's directory. */
#pragma once

#include "daemon/diff/patch.h"
#include "daemon/diff/revert.h"
#include "daemon/ops/ops.h"
#include "daemon/vm/transfer.h"

/* Starts one of the agent's programs that only read, in a fork that calls share for a while.
 * `subject` is transfer_new's. */
Transfer *snapshot_run(Service *service, const Caller *caller, const char *id,
                       const Command *command, const char *subject, GError **error);

typedef struct {
    const char *to; /* a snapshot, or NULL for the first one's sandbox as it is now */
    const char *path;
    const char *cursor; /* NULL for the first page */
    guint limit;
    bool has_patches;
} DiffOptions;

typedef struct Diff Diff;

typedef struct {
    Diff *diff; /* owns the changes and the processes */
    Change *const *changes;
    guint count;
    GArray *patches; /* one for each change, or NULL */
    const GPtrArray *started;
    const GPtrArray *ended;
    char *next_cursor;
} DiffPage;

DiffPage *snapshot_diff(Service *service, const Caller *caller, const char *id,
                        const DiffOptions *options, GError **error);
void diff_page_free(DiffPage *page);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DiffPage, diff_page_free)

/* Makes a path in the snapshot's running sandbox as it is in the snapshot: all of it, or nothing.
 * Gives the path from the root. */
char *snapshot_restore_path(Service *service, const Caller *caller, const char *id,
                            const char *path, RevertCounts *counts, GError **error);
