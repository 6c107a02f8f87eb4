#include "daemon/store/writer.h"

#include "daemon/store/layer.h"
#include "daemon/store/pack_writer.h"
#include "daemon/util/fault.h"
#include "daemon/util/files.h"

#include <fcntl.h>

#define BATCH_PAGES 64

/* Copying a smaller layer is quicker than syncing one more file. */
#define MIN_ADOPTED_PAGES 256

/* Dead slots need checksums too, and a guest can make any number of them. */
#define MAX_SLOTS_PER_LIVE_PAGE 4

/* A fold that has to happen goes on while it is this cheap, so that the next one is far off. */
#define CHEAP_FOLD_PAGES 1024

struct CheckpointWriter {
    Store *store;
    Checkpoint *base;
    Manifest manifest;
    Map *maps[PART_COUNT];
    GPtrArray *packs; /* of PackWriter: the one that takes new pages, then adopted layers */
    gint cancelled;

    /* Pages come in order, so their old checksums mostly lie side by side. */
    PageRef window_start;
    Checksum window[CHECKSUMS_PER_PAGE];

    char batch[BATCH_PAGES][PAGE_BYTES];
};

static PackWriter *main_pack(CheckpointWriter *writer)
{
    return writer->packs->pdata[0];
}

CheckpointWriter *writer_new(Store *store, Checkpoint *base, GError **error)
{
    PackWriter *pack = store_check_room(store, 0, error) ? pack_writer_new(store, error) : NULL;
    if (!pack)
        return NULL;

    CheckpointWriter *writer = g_new0(CheckpointWriter, 1);
    writer->store = store;
    writer->base = base ? checkpoint_ref(base) : NULL;
    writer->manifest =
        base ? base->manifest : (Manifest){ .magic = MANIFEST_MAGIC, .version = MANIFEST_VERSION };
    for (Part part = 0; part < PART_COUNT; part++)
        writer->maps[part] = map_open(&store->source, writer->manifest.parts[part].root);
    writer->packs = g_ptr_array_new_with_free_func((GDestroyNotify)pack_writer_free);
    g_ptr_array_add(writer->packs, pack);
    return writer;
}

void writer_free(CheckpointWriter *writer)
{
    g_ptr_array_unref(writer->packs);
    for (Part part = 0; part < PART_COUNT; part++)
        map_free(writer->maps[part]);
    g_clear_pointer(&writer->base, checkpoint_release);
    g_free(writer);
}

void writer_cancel(CheckpointWriter *writer)
{
    g_atomic_int_set(&writer->cancelled, true);
}

static bool is_wanted(CheckpointWriter *writer, GError **error)
{
    return !g_atomic_int_get(&writer->cancelled) ||
           fail(error, ERROR_INTERNAL, "the checkpoint is no longer wanted");
}

Map *writer_map(CheckpointWriter *writer, Part part)
{
    return writer->maps[part];
}

void writer_set_size(CheckpointWriter *writer, Part part, uint64_t bytes)
{
    writer->manifest.parts[part].bytes = bytes;
}

void writer_empty_part(CheckpointWriter *writer, Part part)
{
    g_return_if_fail(part != PART_DISK);
    map_free(writer->maps[part]);
    writer->maps[part] = map_open(&writer->store->source, 0);
    writer_set_size(writer, part, 0);
}

static PackWriter *own_pack(CheckpointWriter *writer, PackId id)
{
    for (guint i = 0; i < writer->packs->len; i++)
        if (((PackWriter *)writer->packs->pdata[i])->id == id)
            return writer->packs->pdata[i];
    return NULL;
}

static const Checksum *checksum_at(CheckpointWriter *writer, PageRef ref, GError **error)
{
    const PackWriter *own = own_pack(writer, ref_pack(ref));
    if (own)
        return &g_array_index(own->checksums, Checksum, ref_slot(ref));

    PageRef start = ref - ref % CHECKSUMS_PER_PAGE;
    if (start != writer->window_start) {
        g_autoptr(Pack) pack = pack_open(writer->store, ref_pack(ref), error);
        if (!pack || !pack_read_checksums(pack, ref_slot(start),
                                          MIN(CHECKSUMS_PER_PAGE, pack->slots - ref_slot(start)),
                                          writer->window, error))
            return NULL;
        writer->window_start = start;
    }
    return &writer->window[ref - start];
}

/* `adopted` is where the page already lies in an adopted layer, or 0. */
static bool put_page(CheckpointWriter *writer, Map *map, uint64_t page, const void *data,
                     PageRef adopted, GError **error)
{
    if (!is_wanted(writer, error))
        return false;

    Extent extent = { .page = page, .count = 1 };
    if (page_is_zero(data))
        return map_set(map, &extent, error);

    Checksum checksum = page_checksum(writer->store, data);
    if (!map_find(map, page, 1, &extent, error))
        return false;
    if (extent.ref) {
        const Checksum *old = checksum_at(writer, extent.ref, error);
        if (!old || XXH128_isEqual(*old, checksum))
            return old != NULL;
    }

    if (adopted) {
        GArray *checksums = own_pack(writer, ref_pack(adopted))->checksums;
        g_array_index(checksums, Checksum, ref_slot(adopted)) = checksum;
    }
    extent.ref = adopted ? adopted : pack_writer_add(main_pack(writer), data, checksum, error);
    return extent.ref && map_set(map, &extent, error);
}

bool writer_put_pages(CheckpointWriter *writer, Part part, uint64_t page, uint64_t count,
                      const void *pages, GError **error)
{
    for (uint64_t i = 0; i < count; i++)
        if (!put_page(writer, writer->maps[part], page + i, (const char *)pages + i * PAGE_BYTES, 0,
                      error))
            return false;
    return true;
}

bool writer_share(CheckpointWriter *writer, Part part, const Extent *extent, GError **error)
{
    return map_set(writer->maps[part], extent, error);
}

bool writer_put_bytes(CheckpointWriter *writer, Part part, GBytes *bytes, GError **error)
{
    gsize size;
    const char *data = g_bytes_get_data(bytes, &size);
    uint64_t whole = size / PAGE_BYTES;
    char last[PAGE_BYTES] = { 0 };
    if (size % PAGE_BYTES)
        memcpy(last, data + whole * PAGE_BYTES, size % PAGE_BYTES);

    writer_set_size(writer, part, size);
    return writer_put_pages(writer, part, 0, whole, data, error) &&
           writer_put_pages(writer, part, whole, 1, last, error) &&
           map_set(writer->maps[part], &(Extent){ whole + 1, MAP_PAGES - whole - 1, 0 }, error);
}

static bool put_layer_extent(CheckpointWriter *writer, int fd, const PackWriter *adopted,
                             const Extent *extent, GError **error)
{
    Map *disk = writer->maps[PART_DISK];
    if (!extent->ref)
        return map_set(disk, extent, error);

    for (uint64_t i = 0; i < extent->count; i++) {
        uint32_t slot = ref_slot(extent->ref + i);
        if (i % BATCH_PAGES == 0 &&
            !io_read_at(fd, writer->batch, MIN(extent->count - i, BATCH_PAGES) * PAGE_BYTES,
                        slot * PAGE_BYTES))
            return fail_errno(error, "cannot read a disk layer");
        if (!put_page(writer, disk, extent->page + i, writer->batch[i % BATCH_PAGES],
                      adopted ? page_ref(adopted->id, slot) : 0, error))
            return false;
    }
    return true;
}

static bool is_worth_adopting(const CheckpointWriter *writer, const GArray *extents, uint64_t slots)
{
    uint64_t live = 0;
    for (guint i = 0; i < extents->len; i++) {
        const Extent *extent = &g_array_index(extents, Extent, i);
        live += extent->ref ? extent->count : 0;
    }
    return live >= MIN_ADOPTED_PAGES && slots <= live * MAX_SLOTS_PER_LIVE_PAGE &&
           writer->packs->len < MAX_DISK_PACKS / 4;
}

bool writer_put_layer(CheckpointWriter *writer, const char *pages_path, const char *log_path,
                      GError **error)
{
    uint64_t slots;
    uint64_t disk_pages = writer->manifest.parts[PART_DISK].bytes / PAGE_BYTES;
    auto_fd int log = file_open(log_path, O_RDONLY, error);
    g_autoptr(GArray) logged = log < 0 ? NULL : layer_log_read(log, disk_pages, &slots, error);
    if (!logged)
        return false;

    /* A power cut while a layer is being made can leave its log alone. */
    auto_fd int pages = slots ? file_open(pages_path, O_RDONLY, error) : -1;
    if (slots && pages < 0)
        return false;

    g_autoptr(GArray) extents = layer_without_holes(logged, pages);
    PackWriter *adopted = is_worth_adopting(writer, extents, slots)
                              ? pack_writer_adopt(writer->store, pages_path, slots)
                              : NULL;
    if (adopted)
        g_ptr_array_add(writer->packs, adopted);
    for (guint i = 0; i < extents->len; i++)
        if (!put_layer_extent(writer, pages, adopted, &g_array_index(extents, Extent, i), error))
            return false;
    return !adopted || pack_writer_seal(adopted, error);
}

static gint compare_uses(gconstpointer a, gconstpointer b)
{
    uint64_t left = ((const PackUse *)a)->slots;
    uint64_t right = ((const PackUse *)b)->slots;
    return (left > right) - (left < right);
}

/* The packs that the disk uses now, as a GArray of PackUse, the least used first. */
static GArray *list_disk_packs(CheckpointWriter *writer)
{
    g_autoptr(GHashTable) usage = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < writer->manifest.n_disk_packs; i++)
        g_hash_table_insert(usage, GUINT_TO_POINTER(writer->manifest.disk_packs[i].pack),
                            GSIZE_TO_POINTER(writer->manifest.disk_packs[i].slots));
    map_count_usage(writer->maps[PART_DISK], usage);

    GArray *uses = g_array_new(FALSE, FALSE, sizeof(PackUse));
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, usage);
    for (gpointer pack, slots; g_hash_table_iter_next(&iter, &pack, &slots);)
        g_array_append_vals(uses, &(PackUse){ GPOINTER_TO_SIZE(slots), GPOINTER_TO_UINT(pack) }, 1);
    g_array_sort(uses, compare_uses);
    return uses;
}

static GHashTable *choose_packs_to_fold(CheckpointWriter *writer)
{
    g_autoptr(GArray) uses = list_disk_packs(writer);
    GHashTable *chosen = g_hash_table_new(NULL, NULL);
    uint64_t pages = 0;
    /* One place stays free for the pack that takes the new nodes. */
    for (guint i = 0; uses->len >= MAX_DISK_PACKS && i < uses->len; i++) {
        const PackUse *use = &g_array_index(uses, PackUse, i);
        if (own_pack(writer, use->pack))
            continue;
        pages += use->slots;
        if (uses->len - g_hash_table_size(chosen) < MAX_DISK_PACKS && pages > CHEAP_FOLD_PAGES)
            break;
        g_hash_table_add(chosen, GUINT_TO_POINTER(use->pack));
    }
    return chosen;
}

static PageRef add_page(void *context, const void *page, GError **error)
{
    CheckpointWriter *writer = context;
    return pack_writer_add(main_pack(writer), page, page_checksum(writer->store, page), error);
}

/* Copies the disk's pages out of its least used packs, to stay within MAX_DISK_PACKS. */
static bool fold_disk(CheckpointWriter *writer, GError **error)
{
    g_autoptr(GHashTable) folded = choose_packs_to_fold(writer);
    if (g_hash_table_size(folded) == 0)
        return true;

    Map *disk = writer->maps[PART_DISK];
    Extent extent;
    for (uint64_t page = 0; page < MAP_PAGES; page += extent.count) {
        if (!map_find(disk, page, MAP_PAGES - page, &extent, error))
            return false;
        if (!g_hash_table_contains(folded, GUINT_TO_POINTER(ref_pack(extent.ref))))
            continue;
        for (uint64_t i = 0; i < extent.count; i++) {
            Extent moved = { page + i, 1, extent.ref + i };
            if (!extent_read(&writer->store->source, &moved, writer->batch, error) ||
                !(moved.ref = add_page(writer, writer->batch, error)) ||
                !map_set(disk, &moved, error))
                return false;
        }
    }
    return map_evict_nodes(disk, folded, error);
}

/* What was just computed from memory needs no first reading. */
static void trust_data_pages(CheckpointWriter *writer)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&writer->store->lock);
    for (guint i = 0; i < writer->packs->len; i++) {
        const PackWriter *pack = writer->packs->pdata[i];
        slots_add(writer->store->verified_data, page_ref(pack->id, 0), pack->checksums->len);
    }
}

static CheckpointId add_manifest(CheckpointWriter *writer, const char *machine, GError **error)
{
    Manifest *manifest = &writer->manifest;
    if (strlen(machine) >= sizeof manifest->machine)
        return fail(error, ERROR_INTERNAL, "the machine's description is too long");
    for (Part part = 0; part < PART_COUNT; part++)
        if (!map_save(writer->maps[part], add_page, writer, &manifest->parts[part].root, error))
            return 0;

    g_autoptr(GArray) uses = list_disk_packs(writer);
    g_assert(uses->len <= MAX_DISK_PACKS);
    manifest->n_disk_packs = uses->len;
    for (guint i = 0; i < uses->len; i++)
        manifest->disk_packs[i] = g_array_index(uses, PackUse, i);
    strncpy(manifest->machine, machine, sizeof manifest->machine - 1);

    char page[PAGE_BYTES] = { 0 };
    memcpy(page, manifest, sizeof *manifest);
    return add_page(writer, page, error);
}

static uint64_t count_added_bytes(CheckpointWriter *writer)
{
    g_autoptr(GHashTable) usage = g_hash_table_new(NULL, NULL);
    for (Part part = 0; part < PART_COUNT; part++)
        map_count_usage(writer->maps[part], usage);

    uint64_t pages = 1; /* the manifest */
    for (guint i = 0; i < writer->packs->len; i++) {
        const PackWriter *pack = writer->packs->pdata[i];
        pages += GPOINTER_TO_SIZE(g_hash_table_lookup(usage, GUINT_TO_POINTER(pack->id))) +
                 pack_trailer_pages(pack->checksums->len);
    }
    return pages * PAGE_BYTES;
}

void writer_begin_sync(CheckpointWriter *writer)
{
    appender_begin_sync(main_pack(writer)->appender);
}

bool writer_await_sync(CheckpointWriter *writer, GError **error)
{
    for (guint i = 0; i < writer->packs->len; i++)
        if (!appender_drain(((PackWriter *)writer->packs->pdata[i])->appender, error))
            return false;
    return is_wanted(writer, error);
}

Checkpoint *writer_finish(CheckpointWriter *writer, const char *machine, uint64_t *added,
                          GError **error)
{
    if (!fold_disk(writer, error))
        return NULL;
    trust_data_pages(writer);

    /* The next operation reads these nodes again. */
    appender_use_cache(main_pack(writer)->appender);
    CheckpointId id = add_manifest(writer, machine, error);
    if (!id)
        return NULL;
    if (added)
        *added = count_added_bytes(writer);

    if (!pack_writer_seal(main_pack(writer), error) || !writer_await_sync(writer, error) ||
        !fault_point("checkpoint.durable", error))
        return NULL;

    store_warm_pack(writer->store, main_pack(writer)->id);
    return checkpoint_open(writer->store, id, error);
}
