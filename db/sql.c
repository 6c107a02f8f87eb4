#include "db/sql.h"

#include "daemon/util/fault.h"

#define BUSY_TIMEOUT_MS 5000

bool sql_fail(const SqlConnection *connection, GError **error)
{
    const char *message = sqlite3_errmsg(connection->sqlite);
    ErrorCode code = sqlite3_errcode(connection->sqlite) == SQLITE_FULL ? ERROR_STORAGE_FULL
                     : g_str_equal(message, "name_taken")               ? ERROR_NAME_TAKEN
                     : g_str_equal(message, "limit_reached")            ? ERROR_LIMIT_REACHED
                                                                        : ERROR_INTERNAL;
    return fail(error, code, "database: %s", message);
}

bool sql_script(SqlConnection *connection, const char *sql, GError **error)
{
    return sqlite3_exec(connection->sqlite, sql, NULL, NULL, NULL) == SQLITE_OK ||
           sql_fail(connection, error);
}

static void finalize(gpointer statement)
{
    sqlite3_finalize(statement);
}

bool sql_connect(SqlConnection *connection, const char *path, GError **error)
{
    connection->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    if (sqlite3_open(path, &connection->sqlite) != SQLITE_OK)
        return sql_fail(connection, error);
    sqlite3_busy_timeout(connection->sqlite, BUSY_TIMEOUT_MS);
    return sql_script(connection, "PRAGMA temp_store = MEMORY", error);
}

void sql_disconnect(SqlConnection *connection)
{
    g_clear_pointer(&connection->statements, g_hash_table_unref);
    sqlite3_close(connection->sqlite);
}

char *row_text(Row *row)
{
    return g_strdup((const char *)sqlite3_column_text(row->statement, row->column++));
}

int64_t row_number(Row *row)
{
    return sqlite3_column_int64(row->statement, row->column++);
}

static sqlite3_stmt *prepare(SqlConnection *connection, const char *sql, const Param *params)
{
    sqlite3_stmt *statement = g_hash_table_lookup(connection->statements, sql);
    if (!statement &&
        sqlite3_prepare_v2(connection->sqlite, sql, -1, &statement, NULL) == SQLITE_OK)
        g_hash_table_insert(connection->statements, (gpointer)sql, statement);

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
    bool in_transaction = g_atomic_pointer_get(&db->holder) == g_thread_self();
    SqlConnection *connection = in_transaction ? &db->writer : g_async_queue_pop(db->idle_readers);
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(type->free);
    sqlite3_stmt *statement = prepare(connection, sql, params);
    int status = SQLITE_ERROR;
    while (statement && (status = sqlite3_step(statement)) == SQLITE_ROW)
        g_ptr_array_add(rows, type->read(&(Row){ statement, 0 }));

    bool done = status == SQLITE_DONE || sql_fail(connection, error);
    sqlite3_reset(statement);
    if (!in_transaction)
        g_async_queue_push_front(db->idle_readers, connection);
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

static Transaction *take_writer(Db *db)
{
    g_mutex_lock(&db->lock);
    g_atomic_pointer_set(&db->holder, g_thread_self());
    return g_memdup2(&(Transaction){ db }, sizeof(Transaction));
}

Transaction *sql_begin(Db *db, GError **error)
{
    g_autoptr(Transaction) transaction = take_writer(db);
    db_make_room(db);
    return sql_script(&db->writer, "PRAGMA synchronous = FULL; BEGIN IMMEDIATE", error)
               ? g_steal_pointer(&transaction)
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
    if (!sqlite3_get_autocommit(transaction->db->writer.sqlite))
        sql_run(transaction, "ROLLBACK", NULL, NULL);
    g_atomic_pointer_set(&transaction->db->holder, NULL);
    g_mutex_unlock(&transaction->db->lock);
    g_free(transaction);
}

/* The generation stays, or the store could get ahead of what a power cut leaves. */
bool sql_jot(Db *db, const char *sql, const Param *params, int64_t *number, GError **error)
{
    /* What little space is left must serve deleting. */
    if (db_is_nearly_full(db))
        return fail(error, ERROR_STORAGE_FULL, "the database's disk is full");

    g_autoptr(Transaction) alone = take_writer(db);
    return sql_script(&db->writer, "PRAGMA synchronous = NORMAL", error) &&
           (number ? sql_get_number(db, sql, params, number, error)
                   : sql_run(alone, sql, params, error));
}

bool sql_change(Db *db, const char *sql, const Param *params, GError **error)
{
    g_autoptr(Transaction) transaction = sql_begin(db, error);
    return transaction && sql_run(transaction, sql, params, error) &&
           sql_commit(transaction, error);
}
