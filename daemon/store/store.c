#include "daemon/store/internal.h"
#include "daemon/store/pack.h"
#include "daemon/util/files.h"
#include "daemon/util/random.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define STORE_MAGIC "CAIRNSTO"
#define STORE_VERSION 1

/* The kernel cuts a longer request for read-ahead down to the device's window. */
#define WARM_STEP (128 * KIB)
#define WARM_DELAY (10 * G_TIME_SPAN_MILLISECOND)

char *store_header_path(const char *directory)
{
    return g_build_filename(directory, "header", NULL);
}

bool store_exists(const char *directory)
{
    g_autofree char *path = store_header_path(directory);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static bool create_header(Store *store, const char *path, const StoreStamp *database,
                          GError **error)
{
    g_autoptr(GArray) packs = pack_list(store, error);
    if (!packs)
        return false;
    if (packs->len)
        return fail(error, ERROR_INTERNAL, "the store has packs, but %s is missing", path);
    if (database->generation)
        return fail(error, ERROR_INTERNAL, "the database has records, but %s is missing", path);

    StoreHeader header = { .magic = STORE_MAGIC, .version = STORE_VERSION, .next_pack = 1 };
    g_strlcpy(header.id, database->id, sizeof header.id);
    random_fill(header.secret, sizeof header.secret);
    return file_replace(path, &header, sizeof header, 0600, error);
}

static bool read_header(Store *store, const char *path, const StoreStamp *database, GError **error)
{
    StoreHeader *header = &store->header;
    if (!io_read_at(store->header_fd, header, sizeof *header, 0))
        return fail_errno(error, "cannot read %s", path);
    if (memcmp(header->magic, STORE_MAGIC, sizeof header->magic) != 0 ||
        header->version != STORE_VERSION)
        return fail(error, ERROR_INTERNAL, "%s is not a store that this version can read", path);
    if (strncmp(header->id, database->id, sizeof header->id) != 0)
        return fail(error, ERROR_INTERNAL, "the database belongs to another store than %s",
                    store->directory);
    if (header->generation > database->generation)
        return fail(error, ERROR_INTERNAL,
                    "the database is older than the store (generation %" PRIu64 " against %" PRIu64
                    "); put back the database that belongs to it",
                    database->generation, header->generation);
    return true;
}

/* The header is not synced at each commit, so after a power cut it may lag behind the packs. And
 * in a store that is older than its database, a new pack must not pass for one that is missing. */
static bool skip_used_ids(Store *store, const StoreStamp *database, GError **error)
{
    store->header.next_pack = MAX(store->header.next_pack, ref_pack(database->newest) + 1);

    g_autoptr(GArray) packs = pack_list(store, error);
    for (guint i = 0; packs && i < packs->len; i++)
        store->header.next_pack = MAX(store->header.next_pack, g_array_index(packs, PackId, i) + 1);
    return packs != NULL;
}

static void warm(gpointer id, gpointer context)
{
    /* Let the call that wrote the pack answer first. */
    g_usleep(WARM_DELAY);
    g_autoptr(Pack) pack = pack_open(context, GPOINTER_TO_UINT(id), NULL);
    for (uint64_t at = 0; pack && at < pack->slots * PAGE_BYTES; at += WARM_STEP)
        posix_fadvise(pack->fd, (off_t)at, WARM_STEP, POSIX_FADV_WILLNEED);
}

void store_distrust_pack(Store *store, PackId id)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);
    g_hash_table_remove(store->scrubbed, GUINT_TO_POINTER(id));
    slots_forget(store->verified_data, id);
    slots_clear(store->verified_nodes); /* any map may lead to it */
}

bool store_check_slots(Store *store, PageRef first, uint64_t count, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);
    return !g_hash_table_contains(store->scrubbed, GUINT_TO_POINTER(ref_pack(first))) ||
           slots_has_all(store->verified_data, first, count) ||
           fail_damaged(error, ref_pack(first), "some of its pages are lost");
}

static bool read_slots(PageSource *source, PageRef first, size_t count, void *pages, GError **error)
{
    Store *store = (Store *)source;
    if (!store_check_slots(store, first, count, error))
        return false;

    g_autoptr(GError) failure = NULL;
    g_autoptr(Pack) pack = pack_open(store, ref_pack(first), &failure);
    if (pack && pack_read(pack, ref_slot(first), count, pages, &failure))
        return true;

    store_distrust_pack(store, ref_pack(first));
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);
    if (error_is(failure, ERROR_DAMAGED))
        g_hash_table_add(store->suspects, GUINT_TO_POINTER(ref_pack(first)));
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

Store *store_open(const char *directory, const StoreStamp *database, uint64_t reserve,
                  GError **error)
{
    g_autoptr(Store) store = g_new0(Store, 1);
    store->source.read = read_slots;
    store->directory = g_strdup(directory);
    store->packs_directory = g_build_filename(directory, "packs", NULL);
    store->reserve = reserve;
    store->header_fd = -1;
    store->warmer = g_thread_pool_new(warm, store, 1, FALSE, NULL);
    store->garbage = true;
    store->open_packs = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)pack_unref);
    store->unfinished = g_hash_table_new(NULL, NULL);
    store->held = g_hash_table_new(NULL, NULL);
    store->suspects = g_hash_table_new(NULL, NULL);
    store->scrubbed = g_hash_table_new(NULL, NULL);
    store->verified_data = slots_new();
    store->verified_nodes = slots_new();
    store->swept = g_hash_table_new(NULL, NULL);

    g_autofree char *path = store_header_path(directory);
    if (!directory_ensure(directory, 0700, error) ||
        !directory_ensure(store->packs_directory, 0700, error) ||
        (!store_exists(directory) && !create_header(store, path, database, error)))
        return NULL;

    store->header_fd = file_open(path, O_RDWR, error);
    if (store->header_fd < 0 || !read_header(store, path, database, error) ||
        !skip_used_ids(store, database, error))
        return NULL;
    return g_steal_pointer(&store);
}

void store_close(Store *store)
{
    g_thread_pool_free(store->warmer, TRUE, TRUE);
    fd_close(&store->header_fd);
    g_hash_table_unref(store->open_packs);
    g_hash_table_unref(store->unfinished);
    g_hash_table_unref(store->held);
    g_hash_table_unref(store->swept);
    g_hash_table_unref(store->suspects);
    g_hash_table_unref(store->scrubbed);
    slots_free(store->verified_data);
    slots_free(store->verified_nodes);
    g_free(store->packs_directory);
    g_free(store->directory);
    g_free(store);
}

void store_advance(Store *store, uint64_t generation)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->header_lock);
    store->header.generation = generation;
    if (!io_write_at(store->header_fd, &store->header, sizeof store->header, 0))
        g_warning("cannot update the store's header: %s", g_strerror(errno));
}

bool store_check_room(Store *store, uint64_t bytes, GError **error)
{
    uint64_t available = filesystem_free_bytes(store->packs_directory);
    return available >= store->reserve + bytes ||
           fail(error, ERROR_STORAGE_FULL,
                "the store's disk has %" PRIu64 " MiB free and %" PRIu64
                " MiB are kept in reserve; delete snapshots or sandboxes",
                available / MIB, store->reserve / MIB);
}

PageSource *store_source(Store *store)
{
    return &store->source;
}

char *store_pack_path(const Store *store, PackId id)
{
    return g_strdup_printf("%s/%08" PRIx32, store->packs_directory, id);
}

int store_open_pack(Store *store, PackId id, GError **error)
{
    /* Not a copy of the daemon's descriptor, whose flags the other process could then change. */
    g_autofree char *path = store_pack_path(store, id);
    return file_open(path, O_RDONLY, error);
}

PackId store_begin_pack(Store *store, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);
    g_autoptr(GMutexLocker) header_locked = g_mutex_locker_new(&store->header_lock);
    if (store->header.next_pack > LAST_PACK)
        return fail(error, ERROR_STORAGE_FULL, "the store has used up its pack numbers");
    PackId id = store->header.next_pack++;
    g_hash_table_add(store->unfinished, GUINT_TO_POINTER(id));
    return id;
}

void store_finish_pack(Store *store, PackId id)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);
    g_hash_table_remove(store->unfinished, GUINT_TO_POINTER(id));
    store_note_garbage(store);
}

void store_warm_pack(Store *store, PackId id)
{
    g_thread_pool_push(store->warmer, GUINT_TO_POINTER(id), NULL);
}

bool store_has_garbage(Store *store)
{
    return g_atomic_int_get(&store->garbage);
}

void store_note_garbage(Store *store)
{
    g_atomic_int_set(&store->garbage, true);
}
