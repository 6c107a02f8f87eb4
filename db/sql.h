/* Statements and transactions, for this folder's files. SQL must be a string constant. */
#pragma once

#include "db/sandboxes.h"

#include <sqlite3.h>

#define SQL_NOW "strftime('%Y-%m-%dT%H:%M:%SZ')"

typedef struct {
    sqlite3 *sqlite;
    GHashTable *statements;
} SqlConnection;

/* Reads outside a transaction have connections of their own, so that none waits for a sync. */
#define SQL_READERS 4

struct Db {
    char *directory;
    char *store_id;
    SqlConnection readers[SQL_READERS];
    GAsyncQueue *idle_readers;

    GMutex lock;
    GThread *holder; /* of the lock; atomic */
    SqlConnection writer;
    uint64_t generation;
    DbObserver observer;
    void *observer_context;
};

typedef struct {
    enum {
        PARAM_END,
        PARAM_TEXT,
        PARAM_NUMBER
    } kind;
    const char *text; /* NULL is NULL */
    int64_t number;
} Param;

#define TEXT(value) \
    { \
        PARAM_TEXT, value, 0 \
    }
#define NUMBER(value) \
    { \
        PARAM_NUMBER, NULL, (int64_t)(value) \
    }
#define PARAMS(...) ((const Param[]){ __VA_ARGS__, { PARAM_END, NULL, 0 } })

/* The columns of a result row, taken in order. */
typedef struct {
    sqlite3_stmt *statement;
    int column;
} Row;

char *row_text(Row *row);
int64_t row_number(Row *row);

typedef struct {
    gpointer (*read)(Row *row);
    GDestroyNotify free;
} RowType;

extern const RowType number_row; /* an int64_t */
extern const RowType text_row;

GPtrArray *sql_select(Db *db, const char *sql, const Param *params, const RowType *type,
                      GError **error);

/* The first row. With none, fails with ERROR_NOT_FOUND and "no such `what`". */
gpointer sql_get(Db *db, const char *sql, const Param *params, const RowType *type,
                 const char *what, GError **error);
bool sql_get_number(Db *db, const char *sql, const Param *params, int64_t *number, GError **error);

/* Holds the database's lock. Freeing it uncommitted rolls it back. */
typedef struct {
    Db *db;
} Transaction;

Transaction *sql_begin(Db *db, GError **error);
bool sql_run(Transaction *transaction, const char *sql, const Param *params, GError **error);
bool sql_commit(Transaction *transaction, GError **error);

/* Commits, and with that notes the request of `caller`, who may be NULL. */
bool sql_commit_for(Transaction *transaction, const Caller *caller, const char *subject,
                    GError **error);
void sql_end(Transaction *transaction);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Transaction, sql_end)

/* One statement in a transaction of its own. */
bool sql_change(Db *db, const char *sql, const Param *params, GError **error);

/* The same, but it may be lost in a power cut that comes before the next commit. With RETURNING,
 * sets `number`. */
bool sql_jot(Db *db, const char *sql, const Param *params, int64_t *number, GError **error);

bool sql_connect(SqlConnection *connection, const char *path, GError **error);
void sql_disconnect(SqlConnection *connection);
bool sql_script(SqlConnection *connection, const char *sql, GError **error);
bool sql_fail(const SqlConnection *connection, GError **error);

bool db_is_nearly_full(const Db *db);

/* Gives up some of the reserve if the disk is nearly full, and restores it if there is room. */
void db_make_room(Db *db);

/* Two columns: the directory and the environment. */
void row_session(Row *row, Session *session);
char *session_encode_environment(const Session *session);

bool sql_save_sandbox(Transaction *transaction, const Sandbox *sandbox, GError **error);
