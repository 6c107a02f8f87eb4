/* The records, in SQLite. Any thread may call in. A change is durable when its function returns. */
#pragma once

#include "daemon/util/error.h"

#include <stdint.h>

/* Once the database is closed, this file in its directory holds all of it. */
#define DB_FILE "cairn.sqlite"

typedef struct Db Db;

bool db_exists(const char *directory);

/* Creates the database or brings it up to date. Refuses one from a later version. */
Db *db_open(const char *directory, GError **error);
void db_close(Db *db);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Db, db_close)

/* Copies the records of one instant into a new directory, and opens the copy. */
Db *db_copy(Db *db, const char *directory, GError **error);

/* What is wrong with the database itself, as texts. */
GPtrArray *db_check(Db *db, GError **error);

const char *db_store_id(const Db *db);
uint64_t db_generation(Db *db);

/* `observer` hears the new generation after each commit, and must not call back in. */
typedef void (*DbObserver)(void *context, uint64_t generation);
void db_observe(Db *db, DbObserver observer, void *context);

/* Keeps a file whose space is given up when the disk is full, so that deleting still works. */
void db_restore_reserve(Db *db);

bool db_set_snapshot_limit(Db *db, int limit, GError **error);
bool db_build_is_tested(Db *db, const char *build);
bool db_set_tested_build(Db *db, const char *build, GError **error);

bool db_scrub_is_due(Db *db, int64_t interval_s);
bool db_note_scrub(Db *db, GError **error);

/* Part of a list. `cursor` is the `sequence` of the last record seen, or 0; `limit` 0 means all. */
typedef struct {
    int64_t cursor;
    int64_t limit;
} Page;
