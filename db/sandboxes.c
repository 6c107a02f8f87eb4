#include "db/sandboxes.h"

#include "db/sql.h"

#define SELECT_SANDBOXES \
    "SELECT sequence, s.id, member_id, email, name, vcpus, ram_mb, disk_gb, image_id, region, " \
    "git_repo, git_branch, pr_number, parent_sandbox_id, created_at, updated_at, deleted_at, " \
    "status, status_reason, cwd, env, checkpoint, vm, first_layer, head_snapshot_id, " \
    "restoring_id, s.workspace_id, keep_last, max_age_seconds, include_named, include_pinned, " \
    "snapshot_every_seconds, idle_stop_seconds, resumes, networked, auto_push " \
    "FROM sandboxes s JOIN members m ON m.id = member_id " \
    "WHERE s.workspace_id = coalesce(?, s.workspace_id) "

static const char *const status_names[STATUS_COUNT] = {
    [STATUS_CREATING] = "creating", [STATUS_RUNNING] = "running",   [STATUS_STOPPING] = "stopping",
    [STATUS_STOPPED] = "stopped",   [STATUS_STARTING] = "starting", [STATUS_DELETING] = "deleting",
    [STATUS_DELETED] = "deleted",   [STATUS_ERROR] = "error",
};

const char *status_name(Status status)
{
    return status_names[status];
}

Status status_from_name(const char *name)
{
    Status status = 0;
    while (status < STATUS_COUNT && !g_str_equal(status_names[status], name))
        status++;
    return status;
}

void sandbox_free(Sandbox *sandbox)
{
    char *texts[] = { sandbox->id,           sandbox->member_id,   sandbox->email,
                      sandbox->name,         sandbox->image_id,    sandbox->region,
                      sandbox->git_repo,     sandbox->git_branch,  sandbox->parent_id,
                      sandbox->created_at,   sandbox->updated_at,  sandbox->deleted_at,
                      sandbox->reason,       sandbox->vm,          sandbox->head_snapshot_id,
                      sandbox->restoring_id, sandbox->workspace_id };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    session_clear(&sandbox->session);
    g_free(sandbox);
}

static gpointer read_sandbox(Row *row)
{
    Sandbox *sandbox = g_new(Sandbox, 1);
    sandbox->sequence = row_number(row);
    sandbox->id = row_text(row);
    sandbox->member_id = row_text(row);
    sandbox->email = row_text(row);
    sandbox->name = row_text(row);
    sandbox->vcpus = (int)row_number(row);
    sandbox->ram_mb = (int)row_number(row);
    sandbox->disk_gb = (int)row_number(row);
    sandbox->image_id = row_text(row);
    sandbox->region = row_text(row);
    sandbox->git_repo = row_text(row);
    sandbox->git_branch = row_text(row);
    sandbox->pr_number = row_number(row);
    sandbox->parent_id = row_text(row);
    sandbox->created_at = row_text(row);
    sandbox->updated_at = row_text(row);
    sandbox->deleted_at = row_text(row);

    g_autofree char *status = row_text(row);
    sandbox->status = status_from_name(status);
    sandbox->reason = row_text(row);
    row_session(row, &sandbox->session);
    sandbox->checkpoint = (uint64_t)row_number(row);
    sandbox->vm = row_text(row);
    sandbox->first_layer = (uint64_t)row_number(row);
    sandbox->head_snapshot_id = row_text(row);
    sandbox->restoring_id = row_text(row);
    sandbox->workspace_id = row_text(row);
    sandbox->policy.retention.keep_last = row_number(row);
    sandbox->policy.retention.max_age_seconds = row_number(row);
    sandbox->policy.retention.include_named = row_number(row);
    sandbox->policy.retention.include_pinned = row_number(row);
    sandbox->policy.snapshot_every_seconds = row_number(row);
    sandbox->policy.idle_stop_seconds = row_number(row);
    sandbox->resumes = row_number(row);
    sandbox->networked = row_number(row);
    sandbox->policy.auto_push = row_number(row);
    return sandbox;
}

static const RowType sandbox_row = { read_sandbox, (GDestroyNotify)sandbox_free };

Sandbox *db_sandbox_get(Db *db, const Caller *caller, const char *id, GError **error)
{
    return sql_get(db, SELECT_SANDBOXES "AND s.id = ?",
                   PARAMS(TEXT(caller ? caller->workspace_id : NULL), TEXT(id)), &sandbox_row,
                   "sandbox", error);
}

GPtrArray *db_sandbox_list(Db *db, const Caller *caller, unsigned statuses, Page page,
                           GError **error)
{
    g_autoptr(GString) wanted = g_string_new(NULL);
    for (Status status = 0; status < STATUS_COUNT; status++)
        if (statuses & STATUS_BIT(status))
            g_string_append_printf(wanted, "%s ", status_names[status]);

    return sql_select(db,
                      SELECT_SANDBOXES "AND status != 'deleted' AND instr(?, status) "
                                       "AND sequence > ? ORDER BY sequence LIMIT ?",
                      PARAMS(TEXT(caller ? caller->workspace_id : NULL), TEXT(wanted->str),
                             NUMBER(page.cursor), NUMBER(page.limit ? page.limit : -1)),
                      &sandbox_row, error);
}

bool db_sandbox_count(Db *db, Status status, int64_t *count, GError **error)
{
    return sql_get_number(db,
                          "SELECT count(*) FROM sandboxes WHERE status != 'deleted' AND status = ?",
                          PARAMS(TEXT(status_names[status])), count, error);
}

bool db_sandboxes_insert(Db *db, const Caller *owner, const Sandbox *pattern, char *const *ids,
                         GError **error)
{
    g_autofree char *environment = session_encode_environment(&pattern->session);
    g_autoptr(Transaction) change = sql_begin(db, error);
    for (; change && *ids; ids++)
        if (!sql_run(
                change,
                "INSERT INTO sandboxes (id, workspace_id, member_id, name, vcpus, ram_mb, "
                "disk_gb, image_id, region, git_repo, git_branch, pr_number, "
                "parent_sandbox_id, cwd, env, checkpoint, networked, status, created_at, "
                "updated_at) "
                "VALUES (?1, ?, ?, coalesce(?, 'sandbox-' || substr(?1, 5, 6)), ?, ?, ?, ?, ?, "
                "?, ?, nullif(?, 0), ?, ?, ?, ?, ?, 'creating', " SQL_NOW ", " SQL_NOW ")",
                PARAMS(TEXT(*ids), TEXT(owner->workspace_id), TEXT(owner->member_id),
                       TEXT(pattern->name), NUMBER(pattern->vcpus), NUMBER(pattern->ram_mb),
                       NUMBER(pattern->disk_gb), TEXT(pattern->image_id), TEXT(pattern->region),
                       TEXT(pattern->git_repo), TEXT(pattern->git_branch),
                       NUMBER(pattern->pr_number), TEXT(pattern->parent_id),
                       TEXT(pattern->session.directory), TEXT(environment),
                       NUMBER(pattern->checkpoint), NUMBER(pattern->networked)),
                error))
            return false;
    return change && sql_commit(change, error);
}

bool db_sandbox_remove(Db *db, const char *id, GError **error)
{
    return sql_change(db, "DELETE FROM sandboxes WHERE id = ?", PARAMS(TEXT(id)), error);
}

bool sql_save_sandbox(Transaction *transaction, const Sandbox *sandbox, GError **error)
{
    g_autofree char *environment = session_encode_environment(&sandbox->session);
    const Policy *policy = &sandbox->policy;
    return sql_run(transaction,
                   "UPDATE sandboxes SET status = ?1, status_reason = ?, cwd = ?, env = ?, "
                   "checkpoint = nullif(?, 0), vm = ?, first_layer = ?, head_snapshot_id = ?, "
                   "restoring_id = ?, keep_last = ?, max_age_seconds = ?, include_named = ?, "
                   "include_pinned = ?, snapshot_every_seconds = ?, idle_stop_seconds = ?, "
                   "auto_push = ?, resumes = ?, updated_at = " SQL_NOW ", "
                   "deleted_at = iif(?1 = 'deleted', " SQL_NOW ", NULL) WHERE id = ?",
                   PARAMS(TEXT(status_names[sandbox->status]), TEXT(sandbox->reason),
                          TEXT(sandbox->session.directory), TEXT(environment),
                          NUMBER(sandbox->checkpoint), TEXT(sandbox->vm),
                          NUMBER(sandbox->first_layer), TEXT(sandbox->head_snapshot_id),
                          TEXT(sandbox->restoring_id), NUMBER(policy->retention.keep_last),
                          NUMBER(policy->retention.max_age_seconds),
                          NUMBER(policy->retention.include_named),
                          NUMBER(policy->retention.include_pinned),
                          NUMBER(policy->snapshot_every_seconds), NUMBER(policy->idle_stop_seconds),
                          NUMBER(policy->auto_push), NUMBER(sandbox->resumes), TEXT(sandbox->id)),
                   error) &&
           (sandbox->status != STATUS_DELETED ||
            sql_run(transaction, "DELETE FROM snapshots WHERE sandbox_id = ?",
                    PARAMS(TEXT(sandbox->id)), error));
}

bool db_sandbox_save(Db *db, const Caller *caller, const Sandbox *sandbox, GError **error)
{
    g_autoptr(Transaction) change = sql_begin(db, error);
    return change && sql_save_sandbox(change, sandbox, error) &&
           sql_commit_for(change, caller, sandbox->id, error);
}

bool db_sandboxes_save(Db *db, const Caller *caller, const GPtrArray *sandboxes, GError **error)
{
    g_autoptr(GString) ids = g_string_new(NULL);
    g_autoptr(Transaction) change = sql_begin(db, error);
    for (guint i = 0; change && i < sandboxes->len; i++) {
        const Sandbox *sandbox = sandboxes->pdata[i];
        g_string_append_printf(ids, i ? " %s" : "%s", sandbox->id);
        if (!sql_save_sandbox(change, sandbox, error))
            return false;
    }
    return change && sql_commit_for(change, caller, ids->str, error);
}
