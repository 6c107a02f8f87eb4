#include "db/snapshots.h"

#include "daemon/util/random.h"
#include "db/sql.h"

#include <inttypes.h>

#define SELECT_SNAPSHOTS \
    "SELECT p.sequence, p.id, s.id, s.name, m.id, m.email, p.name, p.parent_id, p.checkpoint, " \
    "p.cwd, p.env, p.size_bytes, p.pause_us, p.created_at, origin, labels, pinned, " \
    "expires_at, damage, coalesce(original_id, p.id), push_state, push_error FROM snapshots p " \
    "JOIN sandboxes s ON s.id = p.sandbox_id JOIN members m ON m.id = p.member_id " \
    "WHERE s.workspace_id = coalesce(?1, s.workspace_id) "
#define FILTERED \
    "AND pinned >= ?5 AND (NOT ?6 OR damage IS NOT NULL) AND (?7 IS NULL OR NOT EXISTS " \
    "(SELECT key, value FROM json_each(?7) EXCEPT SELECT key, value FROM json_each(labels))) " \
    "AND p.sequence < ?2 ORDER BY p.sequence DESC LIMIT ?3"

static const char *const origin_names[] = {
    [ORIGIN_NAMED] = "named",
    [ORIGIN_UNNAMED] = "unnamed",
    [ORIGIN_SCHEDULED] = "scheduled",
};

void tags_clear(Tags *tags)
{
    g_clear_pointer(&tags->labels, g_free);
    g_clear_pointer(&tags->expires_at, g_free);
}

void snapshot_free(Snapshot *snapshot)
{
    g_free(snapshot->id);
    g_free(snapshot->sandbox_id);
    g_free(snapshot->sandbox_name);
    g_free(snapshot->member_id);
    g_free(snapshot->email);
    g_free(snapshot->name);
    g_free(snapshot->parent_id);
    g_free(snapshot->created_at);
    g_free(snapshot->origin);
    g_free(snapshot->damage);
    g_free(snapshot->original_id);
    g_free(snapshot->push_state);
    g_free(snapshot->push_error);
    tags_clear(&snapshot->tags);
    session_clear(&snapshot->session);
    g_free(snapshot);
}

static gpointer read_snapshot(Row *row)
{
    Snapshot *snapshot = g_new(Snapshot, 1);
    snapshot->sequence = row_number(row);
    snapshot->id = row_text(row);
    snapshot->sandbox_id = row_text(row);
    snapshot->sandbox_name = row_text(row);
    snapshot->member_id = row_text(row);
    snapshot->email = row_text(row);
    snapshot->name = row_text(row);
    snapshot->parent_id = row_text(row);
    snapshot->checkpoint = (uint64_t)row_number(row);
    row_session(row, &snapshot->session);
    snapshot->size_bytes = row_number(row);
    snapshot->pause_us = row_number(row);
    snapshot->created_at = row_text(row);
    snapshot->origin = row_text(row);
    snapshot->tags.labels = row_text(row);
    snapshot->tags.pinned = row_number(row);
    snapshot->tags.expires_at = row_text(row);
    snapshot->damage = row_text(row);
    snapshot->original_id = row_text(row);
    snapshot->push_state = row_text(row);
    snapshot->push_error = row_text(row);
    return snapshot;
}

static const RowType snapshot_row = { read_snapshot, (GDestroyNotify)snapshot_free };

Snapshot *db_snapshot_get(Db *db, const Caller *caller, const char *id, GError **error)
{
    return sql_get(db, SELECT_SNAPSHOTS "AND p.id = ?2",
                   PARAMS(TEXT(caller ? caller->workspace_id : NULL), TEXT(id)), &snapshot_row,
                   "snapshot", error);
}

GPtrArray *db_snapshot_list(Db *db, const Caller *caller, const SnapshotFilter *filter, Page page,
                            GError **error)
{
    return sql_select(
        db,
        filter->sandbox_id ? SELECT_SNAPSHOTS "AND p.sandbox_id = ?4 " FILTERED
                           : SELECT_SNAPSHOTS FILTERED,
        PARAMS(TEXT(caller->workspace_id), NUMBER(page.cursor ? page.cursor : INT64_MAX),
               NUMBER(page.limit ? page.limit : -1), TEXT(filter->sandbox_id),
               NUMBER(filter->only_pinned), NUMBER(filter->only_damaged), TEXT(filter->labels)),
        &snapshot_row, error);
}

bool db_snapshot_count(Db *db, bool only_damaged, int64_t *count, GError **error)
{
    return sql_get_number(db, "SELECT iif(?, count(damage), count(*)) FROM snapshots",
                          PARAMS(NUMBER(only_damaged)), count, error);
}

bool db_snapshot_check_room(Db *db, const char *sandbox_id, const NewSnapshot *snapshot,
                            GError **error)
{
    int64_t taken;
    int64_t limit_reached;
    if (!sql_get_number(db, "SELECT count(*) FROM snapshots WHERE sandbox_id = ? AND name = ?",
                        PARAMS(TEXT(sandbox_id), TEXT(snapshot->name)), &taken, error) ||
        !sql_get_number(db,
                        "SELECT iif((SELECT count(*) FROM snapshots WHERE sandbox_id = ?) - ? >= "
                        "snapshot_limit, snapshot_limit, 0) FROM meta",
                        PARAMS(TEXT(sandbox_id), NUMBER(snapshot->displaced->len)), &limit_reached,
                        error))
        return false;

    if (taken)
        return fail(error, ERROR_NAME_TAKEN,
                    "name '%s' is taken by another snapshot of this sandbox", snapshot->name);
    return !limit_reached ||
           fail(error, ERROR_LIMIT_REACHED,
                "a sandbox keeps at most %" PRId64 " snapshots; delete one first", limit_reached);
}

static bool delete_row(Transaction *change, const char *id, GError **error)
{
    const Param *params = PARAMS(TEXT(id));
    return sql_run(change,
                   "UPDATE snapshots AS child SET parent_id = gone.parent_id FROM snapshots gone "
                   "WHERE gone.id = ?1 AND child.sandbox_id = gone.sandbox_id "
                   "AND child.parent_id = ?1",
                   params, error) &&
           sql_run(
               change,
               "UPDATE sandboxes AS s SET head_snapshot_id = gone.parent_id FROM snapshots gone "
               "WHERE gone.id = ?1 AND s.id = gone.sandbox_id AND head_snapshot_id = ?1",
               params, error) &&
           sql_run(change, "DELETE FROM snapshots WHERE id = ?", params, error);
}

static bool insert_row(Transaction *change, const char *id, const char *member_id,
                       const char *sandbox_id, const NewSnapshot *snapshot, GError **error)
{
    const Tags *tags = snapshot->tags;
    return sql_run(
               change,
               "INSERT INTO snapshots (id, member_id, name, origin, labels, pinned, expires_at, "
               "size_bytes, pause_us, created_at, sandbox_id, parent_id, checkpoint, cwd, env, "
               "push_state) "
               "SELECT ?, ?, ?, ?, coalesce(?, '{}'), ?, ?, ?, ?, " SQL_NOW
               ", id, head_snapshot_id, checkpoint, cwd, env, "
               "iif(auto_push AND NOT ?, 'pending', NULL) "
               "FROM sandboxes WHERE id = ?",
               PARAMS(TEXT(id), TEXT(member_id), TEXT(snapshot->name),
                      TEXT(origin_names[snapshot->origin]), TEXT(tags->labels),
                      NUMBER(tags->pinned), TEXT(tags->expires_at), NUMBER(snapshot->size_bytes),
                      NUMBER(snapshot->pause_us), NUMBER(snapshot->stays_local), TEXT(sandbox_id)),
               error) &&
           sql_run(change, "UPDATE sandboxes SET head_snapshot_id = ? WHERE id = ?",
                   PARAMS(TEXT(id), TEXT(sandbox_id)), error);
}

Snapshot *db_snapshot_insert(Db *db, const Caller *caller, const Sandbox *sandbox,
                             const NewSnapshot *snapshot, GError **error)
{
    g_autofree char *id = id_new("snp_");
    g_autoptr(Transaction) change = sql_begin(db, error);
    if (!change || !sql_save_sandbox(change, sandbox, error))
        return NULL;
    for (guint i = 0; i < snapshot->displaced->len; i++)
        if (!delete_row(change, snapshot->displaced->pdata[i], error))
            return NULL;
    if (!insert_row(change, id, caller ? caller->member_id : sandbox->member_id, sandbox->id,
                    snapshot, error))
        return NULL;

    g_autoptr(Snapshot) inserted = db_snapshot_get(db, caller, id, error);
    return inserted && sql_commit_for(change, caller, id, error) ? g_steal_pointer(&inserted)
                                                                 : NULL;
}

static bool adopt_row(Transaction *change, const char *id, const char *member_id,
                      const char *sandbox_id, const Snapshot *pattern, GError **error)
{
    g_autofree char *environment = session_encode_environment(&pattern->session);
    return sql_run(
               change,
               "INSERT INTO snapshots (id, sandbox_id, original_id, name, parent_id, member_id, "
               "checkpoint, cwd, env, size_bytes, pause_us, created_at, labels, pinned, "
               "push_state, origin) "
               "VALUES (?1, ?2, ?3, "
               "iif(EXISTS (SELECT 1 FROM snapshots WHERE sandbox_id = ?2 AND name = ?4), ?3, ?4), "
               "(SELECT id FROM snapshots WHERE sandbox_id = ?2 AND coalesce(original_id, id) = "
               "?5), "
               "?, ?, ?, ?, ?, 0, ?, ?, ?, ?, ?)",
               PARAMS(TEXT(id), TEXT(sandbox_id), TEXT(pattern->original_id), TEXT(pattern->name),
                      TEXT(pattern->parent_id), TEXT(member_id), NUMBER(pattern->checkpoint),
                      TEXT(pattern->session.directory), TEXT(environment),
                      NUMBER(pattern->size_bytes), TEXT(pattern->created_at),
                      TEXT(pattern->tags.labels), NUMBER(pattern->tags.pinned),
                      TEXT(pattern->push_state), TEXT(pattern->origin)),
               error) &&
           sql_run(change,
                   "UPDATE sandboxes SET head_snapshot_id = ? WHERE id = ? AND checkpoint = ?",
                   PARAMS(TEXT(id), TEXT(sandbox_id), NUMBER(pattern->checkpoint)), error);
}

Snapshot *db_snapshot_adopt(Db *db, const Caller *caller, const Sandbox *sandbox,
                            const Snapshot *pattern, GError **error)
{
    g_autofree char *id = id_new("snp_");
    g_autofree char *subject = g_strjoin(" ", sandbox->id, id, NULL);
    g_autoptr(Transaction) change = sql_begin(db, error);
    g_autoptr(Snapshot) adopted =
        change && sql_save_sandbox(change, sandbox, error) &&
                adopt_row(change, id, caller->member_id, sandbox->id, pattern, error)
            ? db_snapshot_get(db, caller, id, error)
            : NULL;
    return adopted && sql_commit_for(change, caller, subject, error) ? g_steal_pointer(&adopted)
                                                                     : NULL;
}

bool db_snapshot_set_tags(Db *db, const Caller *caller, const char *id, const Tags *tags,
                          GError **error)
{
    g_autoptr(Transaction) change = sql_begin(db, error);
    return change &&
           sql_run(
               change,
               "UPDATE snapshots SET labels = coalesce(?, '{}'), pinned = ?, expires_at = ? "
               "WHERE id = ?",
               PARAMS(TEXT(tags->labels), NUMBER(tags->pinned), TEXT(tags->expires_at), TEXT(id)),
               error) &&
           sql_commit_for(change, caller, id, error);
}

bool db_snapshot_delete(Db *db, const Caller *caller, const char *id, GError **error)
{
    g_autoptr(Transaction) change = sql_begin(db, error);
    return change && delete_row(change, id, error) && sql_commit_for(change, caller, id, error);
}
