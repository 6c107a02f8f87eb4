#include "db/sign_ins.h"

#include "daemon/util/random.h"
#include "db/sql.h"

#define LIFETIME "'+12 hours'"
#define MAX_FOR_KEY 32

#define SELECT_SIGN_INS \
    "SELECT id, key_id, expires_at FROM sign_ins WHERE expires_at > " SQL_NOW " "

typedef struct {
    char *id;
    char *key_id;
    char *expires_at;
} SignIn;

static void sign_in_free(SignIn *sign_in)
{
    g_free(sign_in->id);
    g_free(sign_in->key_id);
    g_free(sign_in->expires_at);
    g_free(sign_in);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SignIn, sign_in_free)

static gpointer read_sign_in(Row *row)
{
    SignIn *sign_in = g_new(SignIn, 1);
    sign_in->id = row_text(row);
    sign_in->key_id = row_text(row);
    sign_in->expires_at = row_text(row);
    return sign_in;
}

static const RowType sign_in_row = { read_sign_in, (GDestroyNotify)sign_in_free };

static Caller *find_caller(Db *db, const char *sql, const char *value, GError **error)
{
    g_autoptr(SignIn) sign_in =
        sql_get(db, sql, PARAMS(TEXT(value)), &sign_in_row, "sign-in", error);
    Caller *caller = sign_in ? db_key_get(db, NULL, sign_in->key_id, error) : NULL;
    if (!caller)
        return NULL;

    g_free(caller->expires_at);
    caller->expires_at = g_steal_pointer(&sign_in->expires_at);
    caller->sign_in_id = g_steal_pointer(&sign_in->id);
    caller->is_operator = false;
    return caller;
}

Caller *db_caller_for_token(Db *db, const char *token, GError **error)
{
    g_autofree char *hash = secret_hash(token);
    return find_caller(db, SELECT_SIGN_INS "AND sha256 = ?", hash, error);
}

Caller *db_caller_for_sign_in(Db *db, const char *id, GError **error)
{
    return find_caller(db, SELECT_SIGN_INS "AND id = ?", id, error);
}

char *db_sign_in_create(Db *db, const Caller *key, GError **error)
{
    g_autofree char *token = random_name(SIGN_IN_TOKEN_PREFIX, SECRET_LENGTH);
    g_autofree char *hash = secret_hash(token);
    g_autofree char *id = id_new("sgn_");

    g_autoptr(Transaction) change = sql_begin(db, error);
    bool created =
        change &&
        sql_run(change,
                "DELETE FROM sign_ins WHERE expires_at <= " SQL_NOW " OR id IN (SELECT id FROM "
                "sign_ins WHERE key_id = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                PARAMS(TEXT(key->key_id), NUMBER(MAX_FOR_KEY - 1)), error) &&
        sql_run(change,
                "INSERT INTO sign_ins SELECT ?, id, ?, min(latest, coalesce(expires_at, latest)) "
                "FROM keys, (SELECT strftime('%Y-%m-%dT%H:%M:%SZ', 'now', " LIFETIME ") latest) "
                "WHERE id = ?",
                PARAMS(TEXT(id), TEXT(hash), TEXT(key->key_id)), error) &&
        sql_commit(change, error);
    return created ? g_steal_pointer(&token) : NULL;
}

bool db_sign_in_delete(Db *db, const char *id, GError **error)
{
    return sql_change(db, "DELETE FROM sign_ins WHERE id = ?", PARAMS(TEXT(id)), error);
}
