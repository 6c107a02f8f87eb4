#include "db/callers.h"

#include "daemon/util/random.h"
#include "db/sql.h"

/* 200 bits, so a plain hash is enough. */
#define KEY_LENGTH 40

void caller_free(Caller *caller)
{
    g_free(caller->key_id);
    g_free(caller->scope);
    g_free(caller->member_id);
    g_free(caller->email);
    g_free(caller->role);
    g_free(caller->workspace_id);
    g_free(caller->workspace_name);
    g_free(caller->request_key);
    g_free(caller->request_fingerprint);
    g_free(caller);
}

static gpointer read_caller(Row *row)
{
    Caller *caller = g_new0(Caller, 1);
    caller->key_id = row_text(row);
    caller->scope = row_text(row);
    caller->member_id = row_text(row);
    caller->email = row_text(row);
    caller->role = row_text(row);
    caller->workspace_id = row_text(row);
    caller->workspace_name = row_text(row);
    return caller;
}

static char *hash_key(const char *key)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
}

Caller *db_caller_for_key(Db *db, const char *key, GError **error)
{
    static const RowType caller_row = { read_caller, (GDestroyNotify)caller_free };
    g_autofree char *hash = hash_key(key);
    return sql_get(db,
                   "SELECT k.id, k.scope, m.id, m.email, m.role, w.id, w.name FROM keys k "
                   "JOIN members m ON m.id = k.member_id "
                   "JOIN workspaces w ON w.id = m.workspace_id WHERE k.sha256 = ?",
                   PARAMS(TEXT(hash)), &caller_row, "key", error);
}

char *db_key_create(Db *db, const char *workspace, const char *email, const char *scope,
                    GError **error)
{
    g_autofree char *key = random_name("cairn_", KEY_LENGTH);
    g_autofree char *hash = hash_key(key);
    g_autofree char *workspace_id = id_new("org_");
    g_autofree char *member_id = id_new("mem_");
    g_autofree char *key_id = id_new("tok_");

    g_autoptr(Transaction) change = sql_begin(db, error);
    bool created =
        change &&
        sql_run(change, "INSERT OR IGNORE INTO workspaces VALUES (?, ?)",
                PARAMS(TEXT(workspace_id), TEXT(workspace)), error) &&
        sql_run(change,
                "INSERT OR IGNORE INTO members SELECT ?, id, ?, 'owner' FROM workspaces "
                "WHERE name = ?",
                PARAMS(TEXT(member_id), TEXT(email), TEXT(workspace)), error) &&
        sql_run(change,
                "INSERT INTO keys SELECT ?, m.id, ?, ?, " SQL_NOW " FROM members m "
                "JOIN workspaces w ON w.id = m.workspace_id WHERE w.name = ? AND m.email = ?",
                PARAMS(TEXT(key_id), TEXT(hash), TEXT(scope), TEXT(workspace), TEXT(email)),
                error) &&
        sql_commit(change, error);
    return created ? g_steal_pointer(&key) : NULL;
}
