#pragma once

#include "db/sandboxes.h"

typedef struct {
    int64_t sequence;
    char *id;
    char *sandbox_id;
    char *sandbox_name;
    char *member_id;
    char *email;
    char *name;
    char *parent_id;
    uint64_t checkpoint;
    Session session;
    int64_t size_bytes;
    int64_t pause_us;
    char *created_at;
} Snapshot;

void snapshot_free(Snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_free)

/* With no `caller`, looks in every workspace. */
Snapshot *db_snapshot_get(Db *db, const Caller *caller, const char *id, GError **error);

/* Newest first. `sandbox_id` may be NULL. */
GPtrArray *db_snapshot_list(Db *db, const Caller *caller, const char *sandbox_id, Page page,
                            GError **error);

/* Fails as an insert would: with ERROR_NAME_TAKEN, or else ERROR_LIMIT_REACHED. */
bool db_snapshot_check_room(Db *db, const char *sandbox_id, const char *name, GError **error);

/* Saves `sandbox`, and adds a snapshot of the checkpoint and the session that it has. */
Snapshot *db_snapshot_insert(Db *db, const Caller *caller, Sandbox *sandbox, const char *name,
                             int64_t size_bytes, int64_t pause_us, GError **error);

/* Its children become its parent's. */
bool db_snapshot_delete(Db *db, const Caller *caller, const Snapshot *snapshot, GError **error);
