#include "db/sql.h"

#include "daemon/util/fault.h"

bool sql_fail(Db *db, GError **error)
{
    const char *message = sqlite3_errmsg(db->sqlite);
    ErrorCode code = sqlite3_errcode(db->sqlite) == SQLITE_FULL ? ERROR_STORAGE_FULL
                     : g_str_equal(message, "name_taken")       ? ERROR_NAME_TAKEN
                     : g_str_equal(message, "limit_reached")    ? ERROR_LIMIT_REACHED
                                                                : ERROR_INTERNAL;
    return fail(error, code, "database: %s", message);
}

bool sql_script(Db *db, const char *sql, GError **error)
{
    return sqlite3_exec(db->sqlite, sql, NULL, NULL, NULL) == SQLITE_OK || sql_fail(db, error);
}

char *row_text(Row *row)
{
    return g_strdup((const char *)sqlite3_column_text(row->statement, row->column++));
}

int64_t row_number(Row *row)
{
    return sqlite3_column_int64(row->statement, row->column++);
}

static sqlite3_stmt *prepare(Db *db, const char *sql, const Param *params)
{
    sqlite3_stmt *statement = g_hash_table_lookup(db->statements, sql);
    if (!statement && sqlite3_prepare_v2(db->sqlite, sql, -1, &statement, NULL) == SQLITE_OK)
        g_hash_table_insert(db->statements, (gpointer)sql, statement);

    for (int i = 0; statement && params && params[i].kind != PARAM_END; i++)
        if ((params[i].kind == PARAM_TEXT
                 ? sqlite3_bind_text(statement, i + 1, params[i].text, -1, SQLITE_STATIC)
                 : sqlite3_bind_int64(statement, i + 1, params[i].number)) != SQLITE_OK)
            return NULL;
    return statement;
}

GPtrArray *sql_select(Db *db, const char *sql, const Param *params, const RowType *type,
                      GError **error)
{
    g_autoptr(GRecMutexLocker) locked = g_rec_mutex_locker_new(&db->lock);
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(type->free);
    sqlite3_stmt *statement = prepare(db, sql, params);
    int status = SQLITE_ERROR;
    while (statement && (status = sqlite3_step(statement)) == SQLITE_ROW)
        g_ptr_array_add(rows, type->read(&(Row){ statement, 0 }));

    bool done = status == SQLITE_DONE || sql_fail(db, error);
    sqlite3_reset(statement);
    return done ? g_steal_pointer(&rows) : NULL;
}

gpointer sql_get(Db *db, const char *sql, const Param *params, const RowType *type,
                 const char *what, GError **error)
{
    g_autoptr(GPtrArray) rows = sql_select(db, sql, params, type, error);
    if (rows && !rows->len)
        fail(error, ERROR_NOT_FOUND, "no such %s", what);
    return rows && rows->len ? g_ptr_array_steal_index(rows, 0) : NULL;
}

static gpointer read_number(Row *row)
{
    return g_memdup2(&(int64_t){ row_number(row) }, sizeof(int64_t));
}

static gpointer read_text(Row *row)
{
    return row_text(row);
}

const RowType number_row = { read_number, g_free };
const RowType text_row = { read_text, g_free };

bool sql_get_number(Db *db, const char *sql, const Param *params, int64_t *number, GError **error)
{
    g_autofree int64_t *found = sql_get(db, sql, params, &number_row, "record", error);
    *number = found ? *found : 0;
    return found != NULL;
}

Transaction *sql_begin(Db *db, GError **error)
{
    g_rec_mutex_lock(&db->lock);
    db_make_room(db);
    g_autoptr(Transaction) transaction = g_memdup2(&(Transaction){ db }, sizeof(Transaction));
    return sql_run(transaction, "BEGIN IMMEDIATE", NULL, error) ? g_steal_pointer(&transaction)
                                                                : NULL;
}

bool sql_run(Transaction *transaction, const char *sql, const Param *params, GError **error)
{
    g_autoptr(GPtrArray) rows = sql_select(transaction->db, sql, params, &number_row, error);
    return rows != NULL;
}

bool sql_commit(Transaction *transaction, GError **error)
{
    Db *db = transaction->db;
    if (!sql_run(transaction, "UPDATE meta SET generation = ?", PARAMS(NUMBER(db->generation + 1)),
                 error) ||
        !fault_point("db.commit", error) || !sql_run(transaction, "COMMIT", NULL, error))
        return false;

    db->generation++;
    if (db->observer)
        db->observer(db->observer_context, db->generation);
    return true;
}

void sql_end(Transaction *transaction)
{
    if (!sqlite3_get_autocommit(transaction->db->sqlite))
        sql_run(transaction, "ROLLBACK", NULL, NULL);
    g_rec_mutex_unlock(&transaction->db->lock);
    g_free(transaction);
}

bool sql_change(Db *db, const char *sql, const Param *params, GError **error)
{
    g_autoptr(Transaction) transaction = sql_begin(db, error);
    return transaction && sql_run(transaction, sql, params, error) &&
           sql_commit(transaction, error);
}
