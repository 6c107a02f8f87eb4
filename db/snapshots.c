#include "db/snapshots.h"

#include "daemon/util/random.h"
#include "db/sql.h"

#include <inttypes.h>

#define SELECT_SNAPSHOTS \
    "SELECT p.sequence, p.id, s.id, s.name, m.id, m.email, p.name, p.parent_id, p.checkpoint, " \
    "p.cwd, p.env, p.size_bytes, p.pause_us, p.created_at FROM snapshots p " \
    "JOIN sandboxes s ON s.id = p.sandbox_id JOIN members m ON m.id = p.member_id " \
    "WHERE s.workspace_id = coalesce(?1, s.workspace_id) "
#define NEWEST_FIRST "AND p.sequence < ?2 ORDER BY p.sequence DESC LIMIT ?3"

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
    return snapshot;
}

static const RowType snapshot_row = { read_snapshot, (GDestroyNotify)snapshot_free };

Snapshot *db_snapshot_get(Db *db, const Caller *caller, const char *id, GError **error)
{
    return sql_get(db, SELECT_SNAPSHOTS "AND p.id = ?2",
                   PARAMS(TEXT(caller ? caller->workspace_id : NULL), TEXT(id)), &snapshot_row,
                   "snapshot", error);
}

GPtrArray *db_snapshot_list(Db *db, const Caller *caller, const char *sandbox_id, Page page,
                            GError **error)
{
    return sql_select(db,
                      sandbox_id ? SELECT_SNAPSHOTS "AND p.sandbox_id = ?4 " NEWEST_FIRST
                                 : SELECT_SNAPSHOTS "AND ?4 IS NULL " NEWEST_FIRST,
                      PARAMS(TEXT(caller->workspace_id),
                             NUMBER(page.cursor ? page.cursor : INT64_MAX),
                             NUMBER(page.limit ? page.limit : -1), TEXT(sandbox_id)),
                      &snapshot_row, error);
}

bool db_snapshot_check_room(Db *db, const char *sandbox_id, const char *name, GError **error)
{
    int64_t taken;
    int64_t limit_reached;
    if (!sql_get_number(db, "SELECT count(*) FROM snapshots WHERE sandbox_id = ? AND name = ?",
                        PARAMS(TEXT(sandbox_id), TEXT(name)), &taken, error) ||
        !sql_get_number(db,
                        "SELECT iif((SELECT count(*) FROM snapshots WHERE sandbox_id = ?) >= "
                        "snapshot_limit, snapshot_limit, 0) FROM meta",
                        PARAMS(TEXT(sandbox_id)), &limit_reached, error))
        return false;

    if (taken)
        return fail(error, ERROR_NAME_TAKEN,
                    "name '%s' is taken by another snapshot of this sandbox", name);
    return !limit_reached ||
           fail(error, ERROR_LIMIT_REACHED,
                "a sandbox keeps at most %" PRId64 " snapshots; delete one first", limit_reached);
}

Snapshot *db_snapshot_insert(Db *db, const Caller *caller, Sandbox *sandbox, const char *name,
                             int64_t size_bytes, int64_t pause_us, GError **error)
{
    g_autofree char *parent_id = sandbox->head_snapshot_id;
    const char *id = sandbox->head_snapshot_id = id_new("snp_");

    g_autoptr(Transaction) change = sql_begin(db, error);
    if (!change || !sql_save_sandbox(change, sandbox, error) ||
        !sql_run(change,
                 "INSERT INTO snapshots (id, member_id, name, parent_id, size_bytes, pause_us, "
                 "created_at, sandbox_id, checkpoint, cwd, env) "
                 "SELECT ?, ?, ?, ?, ?, ?, " SQL_NOW ", id, checkpoint, cwd, env FROM sandboxes "
                 "WHERE id = ?",
                 PARAMS(TEXT(id), TEXT(caller->member_id), TEXT(name), TEXT(parent_id),
                        NUMBER(size_bytes), NUMBER(pause_us), TEXT(sandbox->id)),
                 error))
        return NULL;

    g_autoptr(Snapshot) snapshot = db_snapshot_get(db, caller, id, error);
    return snapshot && sql_commit_for(change, caller, id, error) ? g_steal_pointer(&snapshot)
                                                                 : NULL;
}

bool db_snapshot_delete(Db *db, const Caller *caller, const Snapshot *snapshot, GError **error)
{
    const Param *relatives =
        PARAMS(TEXT(snapshot->parent_id), TEXT(snapshot->sandbox_id), TEXT(snapshot->id));
    g_autoptr(Transaction) change = sql_begin(db, error);
    return change &&
           sql_run(change,
                   "UPDATE snapshots SET parent_id = ? WHERE sandbox_id = ? AND parent_id = ?",
                   relatives, error) &&
           sql_run(
               change,
               "UPDATE sandboxes SET head_snapshot_id = ? WHERE id = ? AND head_snapshot_id = ?",
               relatives, error) &&
           sql_run(change, "DELETE FROM snapshots WHERE id = ?", PARAMS(TEXT(snapshot->id)),
                   error) &&
           sql_commit_for(change, caller, snapshot->id, error);
}
