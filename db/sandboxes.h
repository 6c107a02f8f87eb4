#pragma once

#include "db/callers.h"
#include "db/session.h"

typedef enum {
    STATUS_CREATING,
    STATUS_RUNNING,
    STATUS_STOPPING,
    STATUS_STOPPED,
    STATUS_STARTING,
    STATUS_DELETING,
    STATUS_DELETED,
    STATUS_ERROR,
    STATUS_COUNT,
} Status;

#define STATUS_BIT(status) (1U << (status))
#define ANY_STATUS (STATUS_BIT(STATUS_COUNT) - 1)

const char *status_name(Status status);
Status status_from_name(const char *name); /* STATUS_COUNT if there is none */

typedef struct {
    int64_t keep_last;
    int64_t max_age_seconds;
    bool include_named;
    bool include_pinned;
} Retention;

/* What the daemon does for a sandbox unasked. For each number, 0 means never. */
typedef struct {
    Retention retention;
    int64_t snapshot_every_seconds;
    int64_t idle_stop_seconds;
    bool auto_push;
} Policy;

/* See migrations/ for what the fields mean. Unset ones are NULL or 0. */
typedef struct {
    int64_t sequence;
    char *id;
    char *workspace_id;
    char *member_id;
    char *email;
    char *name;
    int vcpus;
    int ram_mb;
    int disk_gb;
    bool networked;
    char *image_id;
    char *region;
    char *git_repo;
    char *git_branch;
    int64_t pr_number;
    char *parent_id;
    char *created_at;
    char *updated_at;
    char *deleted_at;

    /* What db_sandbox_save writes. */
    Status status;
    char *reason;
    Session session;
    uint64_t checkpoint;
    char *vm;
    uint64_t first_layer;
    char *head_snapshot_id;
    char *restoring_id;
    Policy policy;
    bool resumes;
} Sandbox;

void sandbox_free(Sandbox *sandbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sandbox, sandbox_free)

/* With no `caller`, these two look in every workspace. The list leaves deleted sandboxes out. */
Sandbox *db_sandbox_get(Db *db, const Caller *caller, const char *id, GError **error);
GPtrArray *db_sandbox_list(Db *db, const Caller *caller, unsigned statuses, Page page,
                           GError **error);

/* Of all workspaces. */
bool db_sandbox_count(Db *db, Status status, int64_t *count, GError **error);

/* Adds a sandbox like `pattern` for each id, all as being created. One with no name is named
 * after its id. */
bool db_sandboxes_insert(Db *db, const Caller *owner, const Sandbox *pattern, char *const *ids,
                         GError **error);

/* Takes back an insert. */
bool db_sandbox_remove(Db *db, const char *id, GError **error);

/* Saving a sandbox as deleted also deletes its snapshots. */
bool db_sandbox_save(Db *db, const Caller *caller, const Sandbox *sandbox, GError **error);
bool db_sandboxes_save(Db *db, const Caller *caller, const GPtrArray *sandboxes, GError **error);
