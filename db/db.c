#include "daemon/util/files.h"
#include "db/sql.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define RESERVE_BYTES (16 * MIB)
#define NEARLY_FULL_BYTES (4 * MIB)

static const char *const migrations[] = {
#include "migrations.inc"
};

static char *database_path(const char *directory)
{
    return g_build_filename(directory, "cairn.sqlite", NULL);
}

static char *reserve_path(const Db *db)
{
    return g_build_filename(db->directory, "reserve", NULL);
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
        if (!sql_script(db, script, error))
            return false;
    }
    return true;
}

static void finalize(gpointer statement)
{
    sqlite3_finalize(statement);
}

Db *db_open(const char *directory, GError **error)
{
    g_autoptr(Db) db = g_new0(Db, 1);
    db->directory = g_strdup(directory);
    db->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    if (!directory_ensure(directory, 0700, error))
        return NULL;

    db_make_room(db);
    g_autofree char *path = database_path(directory);
    if (sqlite3_open(path, &db->sqlite) != SQLITE_OK) {
        sql_fail(db, error);
        return NULL;
    }

    int64_t generation;
    sqlite3_busy_timeout(db->sqlite, 5000);
    if (!sql_script(
            db,
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
            "PRAGMA temp_store = MEMORY;",
            error) ||
        !migrate(db, error) ||
        !sql_get_number(db, "SELECT generation FROM meta", NULL, &generation, error))
        return NULL;
    db->generation = (uint64_t)generation;
    db->store_id = sql_get(db, "SELECT store_id FROM meta", NULL, &text_row, "store id", error);
    return db->store_id ? g_steal_pointer(&db) : NULL;
}

void db_close(Db *db)
{
    g_hash_table_unref(db->statements);
    sqlite3_close(db->sqlite);
    g_rec_mutex_clear(&db->lock);
    g_free(db->store_id);
    g_free(db->directory);
    g_free(db);
}

const char *db_store_id(const Db *db)
{
    return db->store_id;
}

uint64_t db_generation(Db *db)
{
    g_autoptr(GRecMutexLocker) locked = g_rec_mutex_locker_new(&db->lock);
    return db->generation;
}

void db_observe(Db *db, DbObserver observer, void *context)
{
    db->observer = observer;
    db->observer_context = context;
}

void db_make_room(Db *db)
{
    g_autofree char *path = reserve_path(db);
    if (filesystem_free_bytes(db->directory) < NEARLY_FULL_BYTES)
        unlink(path);
}

void db_restore_reserve(Db *db)
{
    g_autofree char *path = reserve_path(db);
    struct stat status;
    /* A copy of the state may have made it one hole. */
    bool is_there = stat(path, &status) == 0 && (uint64_t)status.st_blocks * 512 >= RESERVE_BYTES;
    if (is_there || filesystem_free_bytes(db->directory) < 2 * RESERVE_BYTES)
        return;
    auto_fd int fd = file_open(path, O_WRONLY | O_CREAT, NULL);
    if (fd >= 0 && posix_fallocate(fd, 0, RESERVE_BYTES) != 0)
        unlink(path);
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

GArray *db_list_checkpoints(Db *db, GError **error)
{
    g_autoptr(GPtrArray) rows =
        sql_select(db,
                   "SELECT checkpoint FROM snapshots UNION ALL SELECT checkpoint FROM images "
                   "UNION ALL SELECT checkpoint FROM booted_images "
                   "UNION ALL SELECT checkpoint FROM sandboxes WHERE status != 'deleted'",
                   NULL, &number_row, error);
    GArray *checkpoints = rows ? g_array_new(FALSE, FALSE, sizeof(uint64_t)) : NULL;
    for (guint i = 0; rows && i < rows->len; i++)
        g_array_append_vals(checkpoints, rows->pdata[i], 1);
    return checkpoints;
}
