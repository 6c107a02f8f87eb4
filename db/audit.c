#include "db/audit.h"

#include "db/sql.h"

/* Old entries go in batches, which spares most calls a write. */
#define TRIM_INTERVAL 64

static void entry_free(gpointer data)
{
    g_autofree AuditEntry *entry = data;
    char *texts[] = { entry->at,      entry->action, entry->target, entry->result,
                      entry->outcome, entry->key_id, entry->email,  entry->address };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
}

static gpointer read_entry(Row *row)
{
    AuditEntry *entry = g_new(AuditEntry, 1);
    entry->sequence = row_number(row);
    entry->at = row_text(row);
    entry->action = row_text(row);
    entry->target = row_text(row);
    entry->result = row_text(row);
    entry->outcome = row_text(row);
    entry->key_id = row_text(row);
    entry->email = row_text(row);
    entry->address = row_text(row);
    return entry;
}

bool db_audit_begin(Db *db, const Actor *actor, const char *action, const char *target,
                    int64_t limit, int64_t *sequence, GError **error)
{
    return sql_jot(db,
                   "INSERT INTO audit SELECT ?1, coalesce(max(sequence), 0) + 1, " SQL_NOW
                   ", ?, ?, NULL, NULL, ?, ?, ? FROM audit WHERE workspace_id = ?1 "
                   "RETURNING sequence",
                   PARAMS(TEXT(actor->workspace_id), TEXT(action), TEXT(target),
                          TEXT(actor->key_id), TEXT(actor->member_id), TEXT(actor->address)),
                   sequence, error) &&
           (*sequence % TRIM_INTERVAL ||
            sql_jot(db, "DELETE FROM audit WHERE workspace_id = ? AND sequence <= ?",
                    PARAMS(TEXT(actor->workspace_id), NUMBER(*sequence - limit)), NULL, error));
}

bool db_audit_end(Db *db, const Actor *actor, int64_t sequence, const char *target,
                  const char *result, const char *outcome, GError **error)
{
    return sql_jot(db,
                   "UPDATE audit SET target = ?, result = ?, outcome = ? "
                   "WHERE workspace_id = ? AND sequence = ?",
                   PARAMS(TEXT(target), TEXT(result), TEXT(outcome), TEXT(actor->workspace_id),
                          NUMBER(sequence)),
                   NULL, error);
}

GPtrArray *db_audit_list(Db *db, const Caller *caller, Page page, GError **error)
{
    static const RowType entry_row = { read_entry, entry_free };
    return sql_select(
        db,
        "SELECT sequence, at, action, target, result, outcome, key_id, email, address "
        "FROM audit a LEFT JOIN members m ON m.id = member_id "
        "WHERE a.workspace_id = ? AND (? OR member_id = ?) AND sequence < ? "
        "ORDER BY sequence DESC LIMIT ?",
        PARAMS(TEXT(caller->workspace_id), NUMBER(caller_is_owner(caller)), TEXT(caller->member_id),
               NUMBER(page.cursor ? page.cursor : INT64_MAX), NUMBER(page.limit)),
        &entry_row, error);
}
