/* Pushes, pulls and removals that are under way or done. */
#pragma once

#include "db/snapshots.h"

/* The one that has failed least, and then the oldest. Fails with ERROR_NOT_FOUND if none is. */
char *db_next_pending_push(Db *db, GError **error);
bool db_push_succeeded(Db *db, const char *id, GError **error);
bool db_push_failed(Db *db, const char *id, const char *why, GError **error);

char *db_workspace_name(Db *db, const char *workspace_id, GError **error);

/* The workspace's snapshot that has that id in a bucket. */
char *db_snapshot_by_original(Db *db, const Caller *caller, const char *original_id,
                              GError **error);

/* The checkpoints, as uint64_t, that a snapshot from the bucket may share pages with: its own, its
 * parent's, and those of the sandbox that it joins, if any. A VM is given whole packs, so sharing
 * with any other would show it another sandbox's pages. */
GPtrArray *db_list_donors(Db *db, const Caller *caller, const char *original_id,
                          const char *parent_id, const char *sandbox_id, GError **error);

/* A `checkpoint` of 0 drops it. */
bool db_partial_pull_set(Db *db, const Caller *caller, const char *original_id, uint64_t checkpoint,
                         GError **error);

/* Drops those that no one has taken up for a day. */
bool db_partial_pulls_expire(Db *db, GError **error);

/* Asks for a sweep of the caller's part of the bucket, from which that snapshot is gone. With no
 * `original_id`, it is about to go. */
bool db_note_removal(Db *db, const Caller *caller, const char *original_id, GError **error);

/* Gives the name of a workspace that asks for a sweep, or fails with ERROR_NOT_FOUND. */
char *db_next_sweep(Db *db, int64_t *removals, GError **error);
bool db_note_sweep(Db *db, const char *workspace, int64_t removals, GError **error);
