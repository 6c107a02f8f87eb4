#include "daemon/store/internal.h"
#include "daemon/util/files.h"
#include "db/db.h"
#include "tests/unit/support/model.h"

#include <stdio.h>
#include <unistd.h>

static void advance(void *store, uint64_t generation)
{
    store_advance(store, generation);
}

/* Opens a database and the store as the daemon does, and commits `commits` changes. */
static bool run_with(const char *database, int commits, GError **error)
{
    g_autoptr(Db) db = MUST(db_open(database, &no_error));
    StoreStamp stamp = { .generation = db_generation(db) };
    g_strlcpy(stamp.id, db_store_id(db), sizeof stamp.id);
    g_autoptr(Store) store = store_open("store", &stamp, 0, error);
    db_observe(db, advance, store);
    for (int i = 0; store && i < commits; i++)
        MUST(db_set_snapshot_limit(db, i + 1, &no_error));
    return store != NULL;
}

static void assert_refused(const char *database, const char *why)
{
    GError *error = NULL;
    g_assert_false(run_with(database, 0, &error));
    assert_failure(&error, why);
}

static void refuses_a_foreign_database(void)
{
    MUST(run_with("db", 1, &no_error));
    assert_refused("other", "belongs to another store");
}

static void refuses_an_older_copy_of_its_database(void)
{
    MUST(run_with("db", 1, &no_error));
    MUST(directory_ensure("backup", 0700, &no_error));
    copy_file("db/cairn.sqlite", "backup/cairn.sqlite");
    MUST(run_with("db", 1, &no_error));
    assert_refused("backup", "older than the store (generation 1 against 2)");
}

static void accepts_a_header_that_lags_behind(void)
{
    MUST(run_with("db", 1, &no_error));
    copy_file("store/header", "lagging");
    MUST(run_with("db", 2, &no_error));
    MUST(rename("lagging", "store/header") == 0);
    g_assert_true(run_with("db", 0, NULL));
}

static void is_not_made_anew_for_a_database_with_records(void)
{
    MUST(run_with("db", 1, &no_error));
    tree_remove("store");
    assert_refused("db", "the database has records");
}

static void is_not_made_anew_over_packs(void)
{
    Store *store = open_store();
    checkpoint_release(finish(begin(store, NULL)));
    store_close(store);
    MUST(unlink("store/header") == 0);
    assert_refused("db", "the store has packs");
}

static void refuses_a_later_version(void)
{
    MUST(run_with("db", 0, &no_error));
    flip_bit("store/header", offsetof(StoreHeader, version), 7);
    assert_refused("db", "not a store that this version can read");
}

/* Writes a checkpoint in a run of its own. */
static PackId write_pack(bool records_and_collects)
{
    g_autoptr(Store) store = open_store();
    Checkpoint *checkpoint = finish(begin(store, NULL));
    PackId pack = ref_pack(checkpoint->id);
    checkpoint_release(checkpoint);
    if (records_and_collects) {
        store_advance(store, 0);
        MUST(collect(store, &no_error));
    }
    return pack;
}

static void a_pack_that_the_header_missed_keeps_its_number(void)
{
    PackId first = write_pack(false);
    g_assert_cmpuint(write_pack(false), >, first);
}

static void a_recorded_number_is_never_used_again(void)
{
    PackId first = write_pack(true);
    g_assert_cmpuint(write_pack(false), >, first);
}

static void assert_full(Store *store, const char *why)
{
    GError *error = NULL;
    g_assert_null(writer_new(store, NULL, &error));
    g_assert_error(error, CAIRN_ERROR, ERROR_STORAGE_FULL);
    assert_failure(&error, why);
}

static void pack_numbers_stop_short_of_the_layers(void)
{
    store_close(open_store());
    g_autofree char *last = pack_path(LAST_PACK);
    MUST(g_file_set_contents(last, "", 0, &no_error));
    g_autoptr(Store) store = open_store();
    assert_full(store, "pack numbers");
}

static void writers_leave_the_reserve(void)
{
    g_autoptr(Store) store =
        MUST(store_open("store", &(StoreStamp){ 0 }, UINT64_MAX / 2, &no_error));
    assert_full(store, "kept in reserve");
}

RUN_TESTS(TEST(refuses_a_foreign_database), TEST(refuses_an_older_copy_of_its_database),
          TEST(accepts_a_header_that_lags_behind),
          TEST(is_not_made_anew_for_a_database_with_records), TEST(is_not_made_anew_over_packs),
          TEST(refuses_a_later_version), TEST(a_pack_that_the_header_missed_keeps_its_number),
          TEST(a_recorded_number_is_never_used_again), TEST(pack_numbers_stop_short_of_the_layers),
          TEST(writers_leave_the_reserve))
