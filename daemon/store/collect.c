/* Mark and sweep, while other threads go on reading and writing.
 *
 * The roots are taken at one instant, under the lock that guards held checkpoints. Whatever is
 * alive later descends from those roots, or lies in packs that were unfinished or not yet begun
 * at that instant, which the sweep leaves alone. */
#include "daemon/store/mark.h"
#include "daemon/store/pack.h"
#include "daemon/util/bitmap.h"
#include "daemon/util/fault.h"
#include "daemon/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Also drops the unfinished packs from `packs`, which was listed just before. */
static GArray *take_roots(Store *store, StoreListRoots list_roots, void *context, GArray *packs,
                          GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);
    GArray *roots = list_roots(context, error);
    if (!roots)
        return NULL;

    GHashTableIter iter;
    g_hash_table_iter_init(&iter, store->held);
    for (gpointer checkpoint; g_hash_table_iter_next(&iter, &checkpoint, NULL);)
        g_array_append_val(roots, ((Checkpoint *)checkpoint)->id);
    pack_list_drop_unfinished(store, packs);
    return roots;
}

/* A pack with a second name is still a sandbox's disk layer, and must keep its contents. */
static bool is_also_a_layer(const char *path)
{
    struct stat status;
    return stat(path, &status) < 0 || status.st_nlink != 1;
}

static bool remove_pack(Store *store, PackId id, const char *path, GError **error)
{
    /* A guest that has overwritten all it mapped from the pack still pins the file. */
    auto_fd int fd = is_also_a_layer(path) ? -1 : file_open(path, O_WRONLY, NULL);
    if (fd >= 0)
        io_punch(fd, 0, (uint64_t)lseek(fd, 0, SEEK_END));
    if (!fault_point("collect.emptied", error))
        return false;
    if (unlink(path) < 0)
        return fail_errno(error, "cannot remove %s", path);

    g_hash_table_remove(store->swept, GUINT_TO_POINTER(id));
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);
    g_hash_table_remove(store->open_packs, GUINT_TO_POINTER(id));
    g_hash_table_remove(store->scrubbed, GUINT_TO_POINTER(id));
    slots_forget(store->verified_data, id);
    slots_forget(store->verified_nodes, id);
    return true;
}

static bool punch_slots(int fd, uint64_t slots, uint64_t first, uint64_t end)
{
    uint64_t first_checksums = (first + CHECKSUMS_PER_PAGE - 1) / CHECKSUMS_PER_PAGE;
    uint64_t end_checksums = end / CHECKSUMS_PER_PAGE;
    return io_punch(fd, first * PAGE_BYTES, (end - first) * PAGE_BYTES) &&
           (first_checksums >= end_checksums ||
            io_punch(fd, (slots + first_checksums) * PAGE_BYTES,
                     (end_checksums - first_checksums) * PAGE_BYTES));
}

static bool sweep(Store *store, PackId id, SlotSet *live, GError **error)
{
    g_autofree char *path = store_pack_path(store, id);
    if (!slots_bitmap(live, id, 0))
        return remove_pack(store, id, path, error);

    g_autoptr(Pack) pack = pack_open(store, id, error);
    if (!pack)
        return false;

    /* Slots only ever die, so the same count means the same slots. */
    const uint64_t *bitmap = slots_bitmap(live, id, pack->slots);
    uint64_t count = bitmap_count(bitmap, pack->slots);
    if (count == pack->slots ||
        count == GPOINTER_TO_SIZE(g_hash_table_lookup(store->swept, GUINT_TO_POINTER(id))))
        return true;

    /* Nothing will tell us when the layer goes. */
    if (is_also_a_layer(path)) {
        store_note_garbage(store);
        return true;
    }

    auto_fd int fd = file_open(path, O_WRONLY, error);
    if (fd < 0 || !fault_point("collect.thinning", error))
        return false;
    FOR_EACH_RUN (first, end, bitmap, pack->slots, false)
        if (!punch_slots(fd, pack->slots, first, end) && errno != EOPNOTSUPP)
            return fail_errno(error, "cannot free space in %s", path);

    g_hash_table_insert(store->swept, GUINT_TO_POINTER(id), GSIZE_TO_POINTER(count));
    return true;
}

StorePin *store_pin(Store *store)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->collection_lock);
    store->pins++;
    return store;
}

void store_unpin(StorePin *store)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->collection_lock);
    store->pins--;
}

bool store_collect(Store *store, StoreListRoots list_roots, void *context, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->collection_lock);
    if (store->pins)
        return true;
    g_atomic_int_set(&store->garbage, false);
    g_autoptr(GArray) packs = pack_list(store, error);
    g_autoptr(GArray) roots = packs ? take_roots(store, list_roots, context, packs, error) : NULL;
    g_autoptr(SlotSet) live = roots ? mark_all(store, roots, error) : NULL;
    if (!live || !fault_point("collect.marked", error))
        return false;

    /* A database from before this point would name what is about to go. */
    if (!file_sync(store->header_fd, store->directory, error))
        return false;

    /* One pack that cannot be swept must not hold up the others. */
    g_autoptr(GError) first_error = NULL;
    for (guint i = 0; i < packs->len; i++)
        sweep(store, g_array_index(packs, PackId, i), live, first_error ? NULL : &first_error);
    if (!first_error)
        return true;
    g_propagate_error(error, g_steal_pointer(&first_error));
    return false;
}
