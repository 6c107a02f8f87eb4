#include "daemon/store/checkpoint.h"

#include "daemon/store/internal.h"
#include "daemon/store/map.h"
#include "daemon/store/mark.h"

G_STATIC_ASSERT(sizeof(Manifest) <= PAGE_BYTES);

bool manifest_read(Store *store, CheckpointId id, Manifest *manifest, GError **error)
{
    char page[PAGE_BYTES];
    if (!store->source.read(&store->source, id, 1, page, error))
        return false;
    memcpy(manifest, page, sizeof *manifest);
    return (memcmp(manifest->magic, MANIFEST_MAGIC, sizeof manifest->magic) == 0 &&
            manifest->version == MANIFEST_VERSION) ||
           fail(error, ERROR_INTERNAL, "not a checkpoint that this version can read");
}

Checkpoint *checkpoint_open(Store *store, CheckpointId id, GError **error)
{
    Manifest manifest;
    if (!manifest_read(store, id, &manifest, error))
        return NULL;

    Checkpoint *checkpoint = g_atomic_rc_box_new(Checkpoint);
    *checkpoint = (Checkpoint){ store, id, manifest };
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);
    g_hash_table_add(store->held, checkpoint);
    return checkpoint;
}

Checkpoint *checkpoint_ref(Checkpoint *checkpoint)
{
    return g_atomic_rc_box_acquire(checkpoint);
}

static void let_go(gpointer checkpoint)
{
    Store *store = ((Checkpoint *)checkpoint)->store;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);
    g_hash_table_remove(store->held, checkpoint);
    store_note_garbage(store);
}

void checkpoint_release(Checkpoint *checkpoint)
{
    g_atomic_rc_box_release_full(checkpoint, let_go);
}

typedef struct {
    MapVisitor visitor;
    Store *store;
} Verifier;

static bool all_verified(Store *store, SlotSet *verified, PageRef first, uint64_t count)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);
    return slots_has_all(verified, first, count);
}

static void note_verified(Store *store, SlotSet *verified, PageRef first, uint64_t count)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);
    slots_add(verified, first, count);
}

static bool node_is_verified(MapVisitor *visitor, PageRef node)
{
    Store *store = ((Verifier *)visitor)->store;
    return all_verified(store, store->verified_nodes, node, 1);
}

static void note_node_verified(MapVisitor *visitor, PageRef node)
{
    Store *store = ((Verifier *)visitor)->store;
    note_verified(store, store->verified_nodes, node, 1);
}

static bool verify_data(MapVisitor *visitor, PageRef first, uint64_t count, GError **error)
{
    Store *store = ((Verifier *)visitor)->store;
    if (all_verified(store, store->verified_data, first, count))
        return true;

    char pages[16][PAGE_BYTES];
    for (uint64_t done = 0; done < count; done += G_N_ELEMENTS(pages))
        if (!store->source.read(&store->source, first + done,
                                MIN(count - done, G_N_ELEMENTS(pages)), pages, error))
            return false;
    note_verified(store, store->verified_data, first, count);
    return true;
}

bool checkpoint_verify(const Checkpoint *checkpoint, GError **error)
{
    Verifier verifier = { { node_is_verified, verify_data, note_node_verified },
                          checkpoint->store };
    return checkpoint_walk(checkpoint->store, checkpoint->id, &verifier.visitor, error);
}

bool checkpoint_read(const Checkpoint *checkpoint, Part part, uint64_t page, uint64_t count,
                     void *pages, GError **error)
{
    g_autoptr(Map) map =
        map_open(&checkpoint->store->source, checkpoint->manifest.parts[part].root);
    return map_read(map, page, count, pages, error);
}

GBytes *checkpoint_read_all(const Checkpoint *checkpoint, Part part, GError **error)
{
    uint64_t bytes = checkpoint->manifest.parts[part].bytes;
    uint64_t count = (bytes + PAGE_BYTES - 1) / PAGE_BYTES;
    g_autofree char *data = g_malloc(count * PAGE_BYTES);
    if (!checkpoint_read(checkpoint, part, 0, count, data, error))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&data), bytes);
}
