#include "db/bucket.h"

#include "db/sql.h"

#define MAX_DONORS 8

#define OF_WORKSPACE "sandbox_id IN (SELECT id FROM sandboxes WHERE workspace_id = ?1)"
#define STALE "saved_at < unixepoch() - 86400"
#define KNOWN_AS "(original_id = ?2 OR (id = ?2 AND original_id IS NULL))"

char *db_next_pending_push(Db *db, GError **error)
{
    return sql_get(db,
                   "SELECT id FROM snapshots WHERE push_state = 'pending' "
                   "ORDER BY push_failures, sequence LIMIT 1",
                   NULL, &text_row, "pending push", error);
}

bool db_push_succeeded(Db *db, const char *id, GError **error)
{
    return sql_change(db,
                      "UPDATE snapshots SET push_state = 'pushed', push_error = NULL WHERE id = ?",
                      PARAMS(TEXT(id)), error);
}

bool db_push_failed(Db *db, const char *id, const char *why, GError **error)
{
    g_autofree char *text = g_utf8_make_valid(why, -1);
    return sql_change(db,
                      "UPDATE snapshots SET push_error = ?, push_failures = push_failures + 1 "
                      "WHERE id = ? AND push_state = 'pending'",
                      PARAMS(TEXT(text), TEXT(id)), error);
}

char *db_workspace_name(Db *db, const char *workspace_id, GError **error)
{
    return sql_get(db, "SELECT name FROM workspaces WHERE id = ?", PARAMS(TEXT(workspace_id)),
                   &text_row, "workspace", error);
}

char *db_snapshot_by_original(Db *db, const Caller *caller, const char *original_id, GError **error)
{
    return sql_get(db, "SELECT id FROM snapshots WHERE " OF_WORKSPACE " AND " KNOWN_AS " LIMIT 1",
                   PARAMS(TEXT(caller->workspace_id), TEXT(original_id)), &text_row, "snapshot",
                   error);
}

GPtrArray *db_list_donors(Db *db, const Caller *caller, const char *original_id,
                          const char *parent_id, const char *sandbox_id, GError **error)
{
    return sql_select(
        db,
        "SELECT checkpoint FROM partial_pulls WHERE workspace_id = ?1 AND original_id = ?2 "
        "UNION SELECT checkpoint FROM (SELECT checkpoint, "
        "coalesce(original_id, id) IN (?2, coalesce(?3, '')) AS is_kin FROM snapshots "
        "WHERE " OF_WORKSPACE " AND push_state = 'pushed' AND (is_kin OR sandbox_id = ?4) "
        "ORDER BY is_kin DESC, sequence DESC LIMIT ?5)",
        PARAMS(TEXT(caller->workspace_id), TEXT(original_id), TEXT(parent_id), TEXT(sandbox_id),
               NUMBER(MAX_DONORS)),
        &number_row, error);
}

bool db_partial_pull_set(Db *db, const Caller *caller, const char *original_id, uint64_t checkpoint,
                         GError **error)
{
    return sql_change(
        db,
        checkpoint ? "INSERT OR REPLACE INTO partial_pulls VALUES (?, ?, ?, unixepoch())"
                   : "DELETE FROM partial_pulls WHERE workspace_id = ? "
                     "AND original_id = ? AND NOT ?",
        PARAMS(TEXT(caller->workspace_id), TEXT(original_id), NUMBER(checkpoint)), error);
}

bool db_partial_pulls_expire(Db *db, GError **error)
{
    int64_t due;
    return sql_get_number(db, "SELECT count(*) FROM partial_pulls WHERE " STALE, NULL, &due,
                          error) &&
           (!due || sql_change(db, "DELETE FROM partial_pulls WHERE " STALE, NULL, error));
}

bool db_note_removal(Db *db, const Caller *caller, const char *original_id, GError **error)
{
    g_autoptr(Transaction) change = sql_begin(db, error);
    return change &&
           sql_run(change,
                   "UPDATE workspaces SET unswept_removals = unswept_removals + 1 WHERE id = ?",
                   PARAMS(TEXT(caller->workspace_id)), error) &&
           sql_run(change,
                   "UPDATE snapshots SET push_state = NULL, push_error = NULL WHERE " OF_WORKSPACE
                   " AND " KNOWN_AS,
                   PARAMS(TEXT(caller->workspace_id), TEXT(original_id)), error) &&
           sql_commit_for(change, original_id ? caller : NULL, original_id, error);
}

/* At random, so that one whose sweep keeps failing holds up no other. */
char *db_next_sweep(Db *db, int64_t *removals, GError **error)
{
    g_autofree char *name =
        sql_get(db, "SELECT name FROM workspaces WHERE unswept_removals ORDER BY random() LIMIT 1",
                NULL, &text_row, "sweep", error);
    return name && sql_get_number(db, "SELECT unswept_removals FROM workspaces WHERE name = ?",
                                  PARAMS(TEXT(name)), removals, error)
               ? g_steal_pointer(&name)
               : NULL;
}

bool db_note_sweep(Db *db, const char *workspace, int64_t removals, GError **error)
{
    return sql_change(
        db, "UPDATE workspaces SET unswept_removals = unswept_removals - ? WHERE name = ?",
        PARAMS(NUMBER(removals), TEXT(workspace)), error);
}
