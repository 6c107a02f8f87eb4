#pragma once

#include "db/sandboxes.h"

typedef enum {
    ORIGIN_NAMED,
    ORIGIN_UNNAMED,
    ORIGIN_SCHEDULED,
} Origin;

/* What may change in a snapshot's record. */
typedef struct {
    char *labels; /* a JSON object of strings */
    bool pinned;
    char *expires_at;
} Tags;

void tags_clear(Tags *tags);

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
    char *origin;
    Tags tags;
    char *damage;
    char *original_id; /* its own, unless it came from elsewhere */
    char *push_state;
    char *push_error;
} Snapshot;

void snapshot_free(Snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_free)

/* With no `caller`, looks in every workspace. */
Snapshot *db_snapshot_get(Db *db, const Caller *caller, const char *id, GError **error);

/* Any of these may be left unset. */
typedef struct {
    const char *sandbox_id;
    const char *labels; /* a JSON object, all of which a snapshot must have */
    bool only_pinned;
    bool only_damaged;
} SnapshotFilter;

/* Newest first. */
GPtrArray *db_snapshot_list(Db *db, const Caller *caller, const SnapshotFilter *filter, Page page,
                            GError **error);

/* Of all workspaces. */
bool db_snapshot_count(Db *db, bool only_damaged, int64_t *count, GError **error);

typedef struct {
    const char *name;
    Origin origin;
    const Tags *tags;
    const GPtrArray *displaced; /* the ids of snapshots that go as this one comes */
    int64_t size_bytes;
    int64_t pause_us;
    bool stays_local; /* whatever the sandbox's auto_push */
} NewSnapshot;

/* Fails as an insert would: with ERROR_NAME_TAKEN, or else ERROR_LIMIT_REACHED. */
bool db_snapshot_check_room(Db *db, const char *sandbox_id, const NewSnapshot *snapshot,
                            GError **error);

/* Saves `sandbox`, and adds a snapshot of the checkpoint and the session that it has. With no
 * `caller`, it is made in the name of the sandbox's creator. */
Snapshot *db_snapshot_insert(Db *db, const Caller *caller, const Sandbox *sandbox,
                             const NewSnapshot *snapshot, GError **error);

/* Saves `sandbox`, and gives it a snapshot like `pattern`, which comes from elsewhere and whose
 * parent is named by its original id. If its name is taken, its original id serves. A sandbox that
 * holds its checkpoint then stands at it. */
Snapshot *db_snapshot_adopt(Db *db, const Caller *caller, const Sandbox *sandbox,
                            const Snapshot *pattern, GError **error);

bool db_snapshot_set_tags(Db *db, const Caller *caller, const char *id, const Tags *tags,
                          GError **error);

/* Its children become its parent's. */
bool db_snapshot_delete(Db *db, const Caller *caller, const char *id, GError **error);
