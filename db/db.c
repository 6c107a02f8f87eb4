#include "daemon/util/files.h"
#include "db/sql.h"

#include <inttypes.h>

#define USUAL_LOG_PAGES 1000
#define LONGEST_LOG_PAGES 4000

static const char *const migrations[] = {
#include "migrations.inc"
};

static char *database_path(const char *directory)
{
    return g_build_filename(directory, DB_FILE, NULL);
}

bool db_exists(const char *directory)
{
    g_autofree char *path = database_path(directory);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static bool migrate(Db *db, GError **error)
{
    int64_t version;
    if (!sql_get_number(db, "PRAGMA user_version", NULL, &version, error))
        return false;
    if (version < 0 || version > (int64_t)G_N_ELEMENTS(migrations))
        return fail(error, ERROR_INTERNAL,
                    "the database has version %" PRId64 ", and this cairnd knows only up to %zu",
                    version, G_N_ELEMENTS(migrations));

    for (size_t i = (size_t)version; i < G_N_ELEMENTS(migrations); i++) {
        g_autofree char *script =
            g_strdup_printf("BEGIN; %s PRAGMA user_version = %zu; COMMIT;", migrations[i], i + 1);
        if (!sql_script(&db->writer, script, error))
            return false;
    }
    return true;
}

/* SQLite starts its log anew only at a moment when no one reads it, which a steady stream of
 * readers may never give. */
static int bound_log(void *unused, sqlite3 *sqlite, const char *name, int pages)
{
    if (pages >= USUAL_LOG_PAGES)
        sqlite3_wal_checkpoint_v2(sqlite, name,
                                  pages < LONGEST_LOG_PAGES ? SQLITE_CHECKPOINT_PASSIVE
                                                            : SQLITE_CHECKPOINT_TRUNCATE,
                                  NULL, NULL);
    return SQLITE_OK;
}

static bool connect_all(Db *db, GError **error)
{
    g_autofree char *path = database_path(db->directory);
    if (!sql_connect(&db->writer, path, error) ||
        !sql_script(
            &db->writer,
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON",
            error))
        return false;
    sqlite3_wal_hook(db->writer.sqlite, bound_log, NULL);

    for (size_t i = 0; i < SQL_READERS; i++) {
        if (!sql_connect(&db->readers[i], path, error) ||
            !sql_script(&db->readers[i], "PRAGMA query_only = ON", error))
            return false;
        g_async_queue_push(db->idle_readers, &db->readers[i]);
    }
    return true;
}

Db *db_open(const char *directory, GError **error)
{
    g_autoptr(Db) db = g_new0(Db, 1);
    db->directory = g_strdup(directory);
    db->idle_readers = g_async_queue_new();
    if (!directory_ensure(directory, 0700, error))
        return NULL;
    db_make_room(db);

    int64_t generation;
    if (!connect_all(db, error) || !migrate(db, error) ||
        !sql_get_number(db, "SELECT generation FROM meta", NULL, &generation, error))
        return NULL;

    db->generation = (uint64_t)generation;
    db->store_id = sql_get(db, "SELECT store_id FROM meta", NULL, &text_row, "store id", error);
    return db->store_id ? g_steal_pointer(&db) : NULL;
}

void db_close(Db *db)
{
    for (size_t i = 0; i < SQL_READERS; i++)
        sql_disconnect(&db->readers[i]);
    sql_disconnect(&db->writer);
    g_async_queue_unref(db->idle_readers);
    g_free(db->store_id);
    g_free(db->directory);
    g_free(db);
}

Db *db_copy(Db *db, const char *directory, GError **error)
{
    g_autofree char *from = database_path(db->directory);
    g_autofree char *to = database_path(directory);
    char *statement = sqlite3_mprintf("VACUUM INTO %Q", to);
    SqlConnection reader = { 0 };
    bool copied = directory_ensure(directory, 0700, error) && sql_connect(&reader, from, error) &&
                  sql_script(&reader, statement, error);
    sql_disconnect(&reader);
    sqlite3_free(statement);
    return copied ? db_open(directory, error) : NULL;
}

GPtrArray *db_check(Db *db, GError **error)
{
    return sql_select(db,
                      "SELECT integrity_check FROM pragma_integrity_check "
                      "WHERE integrity_check != 'ok' UNION SELECT format('a row of %s names one "
                      "of %s that is missing', \"table\", parent) FROM pragma_foreign_key_check",
                      NULL, &text_row, error);
}

const char *db_store_id(const Db *db)
{
    return db->store_id;
}

uint64_t db_generation(Db *db)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&db->lock);
    return db->generation;
}

void db_observe(Db *db, DbObserver observer, void *context)
{
    db->observer = observer;
    db->observer_context = context;
}

bool db_set_snapshot_limit(Db *db, int limit, GError **error)
{
    return sql_change(db, "UPDATE meta SET snapshot_limit = ?", PARAMS(NUMBER(limit)), error);
}

bool db_build_is_tested(Db *db, const char *build)
{
    int64_t tested;
    sql_get_number(db, "SELECT tested_build IS ? FROM meta", PARAMS(TEXT(build)), &tested, NULL);
    return tested;
}

bool db_set_tested_build(Db *db, const char *build, GError **error)
{
    return sql_change(db, "UPDATE meta SET tested_build = ?", PARAMS(TEXT(build)), error);
}

bool db_scrub_is_due(Db *db, int64_t interval_s)
{
    int64_t due;
    sql_get_number(db, "SELECT abs(unixepoch() - scrubbed_at) >= ? FROM meta",
                   PARAMS(NUMBER(interval_s)), &due, NULL);
    return due;
}

bool db_note_scrub(Db *db, GError **error)
{
    return sql_jot(db, "UPDATE meta SET scrubbed_at = unixepoch()", NULL, NULL, error);
}
