#include "db/callers.h"

#include "daemon/util/random.h"
#include "db/sql.h"

#define MAX_KEYS 1000
#define MAX_MEMBERS 10000

#define SELECT_KEYS \
    "SELECT k.id, k.name, scope, operator, created_at, expires_at, m.id, email, role, w.id, " \
    "w.name FROM keys k JOIN members m ON m.id = k.member_id " \
    "JOIN workspaces w ON w.id = m.workspace_id " \
    "WHERE (expires_at IS NULL OR expires_at > " SQL_NOW ") "
#define WITHIN_REACH "AND (?1 IS NULL OR ?1 IN (w.id, m.id)) "

void caller_free(Caller *caller)
{
    char *texts[] = { caller->key_id,         caller->key_name,    caller->scope,
                      caller->created_at,     caller->expires_at,  caller->member_id,
                      caller->email,          caller->role,        caller->workspace_id,
                      caller->workspace_name, caller->request_key, caller->request_fingerprint,
                      caller->sign_in_id };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_free(caller);
}

static gpointer read_caller(Row *row)
{
    Caller *caller = g_new0(Caller, 1);
    caller->key_id = row_text(row);
    caller->key_name = row_text(row);
    caller->scope = row_text(row);
    caller->is_operator = row_number(row);
    caller->created_at = row_text(row);
    caller->expires_at = row_text(row);
    caller->member_id = row_text(row);
    caller->email = row_text(row);
    caller->role = row_text(row);
    caller->workspace_id = row_text(row);
    caller->workspace_name = row_text(row);
    return caller;
}

static const RowType caller_row = { read_caller, (GDestroyNotify)caller_free };

char *secret_hash(const char *secret)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, secret, -1);
}

Caller *db_caller_for_key(Db *db, const char *key, GError **error)
{
    g_autofree char *hash = secret_hash(key);
    return sql_get(db, SELECT_KEYS "AND sha256 = ?", PARAMS(TEXT(hash)), &caller_row, "key", error);
}

static const char *reach_of(const Caller *caller)
{
    if (!caller || caller->is_operator)
        return NULL;
    return caller_is_owner(caller) ? caller->workspace_id : caller->member_id;
}

Caller *db_key_get(Db *db, const Caller *caller, const char *id, GError **error)
{
    return sql_get(db, SELECT_KEYS WITHIN_REACH "AND k.id = ?2",
                   PARAMS(TEXT(reach_of(caller)), TEXT(id)), &caller_row, "key", error);
}

GPtrArray *db_key_list(Db *db, const Caller *caller, GError **error)
{
    return sql_select(db, SELECT_KEYS WITHIN_REACH "ORDER BY k.rowid",
                      PARAMS(TEXT(reach_of(caller))), &caller_row, error);
}

/* Gives the member's id. */
static char *enrol(Transaction *change, const KeyOrder *order, GError **error)
{
    g_autofree char *workspace_id = id_new("org_");
    g_autofree char *member_id = id_new("mem_");
    if (!sql_run(change, "INSERT OR IGNORE INTO workspaces (id, name) VALUES (?, ?)",
                 PARAMS(TEXT(workspace_id), TEXT(order->workspace)), error))
        return NULL;

    return sql_get(
        change->db,
        "INSERT INTO members SELECT ?1, w.id, ?2, coalesce(?3, iif(EXISTS (SELECT 1 FROM "
        "members WHERE workspace_id = w.id), 'member', 'owner')) FROM workspaces w "
        "WHERE name = ?4 ON CONFLICT DO UPDATE SET role = coalesce(?3, role) RETURNING id",
        PARAMS(TEXT(member_id), TEXT(order->email), TEXT(order->role), TEXT(order->workspace)),
        &text_row, "member", error);
}

static bool within_limits(Db *db, const char *workspace, GError **error)
{
    int64_t over;
    return sql_get_number(db,
                          "SELECT count(k.id) > ? OR count(DISTINCT m.id) > ? FROM workspaces w "
                          "JOIN members m ON m.workspace_id = w.id "
                          "LEFT JOIN keys k ON k.member_id = m.id WHERE w.name = ?",
                          PARAMS(NUMBER(MAX_KEYS), NUMBER(MAX_MEMBERS), TEXT(workspace)), &over,
                          error) &&
           (!over || fail(error, ERROR_LIMIT_REACHED,
                          "a workspace has at most %d keys and %d members", MAX_KEYS, MAX_MEMBERS));
}

char *db_key_create(Db *db, const Caller *caller, const KeyOrder *order, GError **error)
{
    g_autofree char *key = random_name("cairn_", SECRET_LENGTH);
    g_autofree char *hash = secret_hash(key);
    g_autofree char *id = id_new("tok_");

    g_autoptr(Transaction) change = sql_begin(db, error);
    g_autofree char *member_id = change ? enrol(change, order, error) : NULL;
    bool created =
        member_id &&
        sql_run(change, "DELETE FROM keys WHERE expires_at <= " SQL_NOW, NULL, error) &&
        sql_run(change,
                "INSERT INTO keys (id, member_id, sha256, scope, name, operator, expires_at, "
                "created_at) VALUES (?, ?, ?, ?, ?, ?, ?, " SQL_NOW ")",
                PARAMS(TEXT(id), TEXT(member_id), TEXT(hash), TEXT(order->scope), TEXT(order->name),
                       NUMBER(order->is_operator), TEXT(order->expires_at)),
                error) &&
        /* A workspace's owners must not be able to lock the operator out. */
        (order->is_operator || within_limits(db, order->workspace, error)) &&
        sql_commit_for(change, caller, id, error);
    return created ? g_steal_pointer(&key) : NULL;
}

bool db_key_delete(Db *db, const Caller *caller, const char *id, GError **error)
{
    g_autoptr(Transaction) change = sql_begin(db, error);
    return change && sql_run(change, "DELETE FROM keys WHERE id = ?", PARAMS(TEXT(id)), error) &&
           sql_commit_for(change, caller, id, error);
}
