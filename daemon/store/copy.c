#include "daemon/store/copy.h"

#include "daemon/store/mark.h"
#include "daemon/store/pack.h"
#include "daemon/util/bitmap.h"

#define BATCH_BYTES (256 * PAGE_BYTES)

static GArray *list_ranges(const Pack *pack, const uint64_t *live)
{
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(ByteRange));
    FOR_EACH_RUN (first, end, live, pack->slots, true)
        g_array_append_vals(ranges, &(ByteRange){ first * PAGE_BYTES, (end - first) * PAGE_BYTES },
                            1);
    ByteRange trailer = { pack->slots * PAGE_BYTES, pack_trailer_pages(pack->slots) * PAGE_BYTES };
    return g_array_append_val(ranges, trailer);
}

static bool copy_range(Pack *pack, ByteRange range, FileSink *sink, GError **error)
{
    PageSource *source = store_source(pack->store);
    g_autofree char *batch = g_malloc(MIN(range.size, BATCH_BYTES));
    for (uint64_t at = range.offset, end = at + range.size; at < end; at += BATCH_BYTES) {
        uint64_t size = MIN(end - at, BATCH_BYTES);
        bool read = at < pack->slots * PAGE_BYTES
                        ? source->read(source, page_ref(pack->id, at / PAGE_BYTES),
                                       size / PAGE_BYTES, batch, error)
                        : pack_read_at(pack, batch, size, at, error);
        if (!read || !sink->write(sink, at, batch, size, error))
            return false;
    }
    return true;
}

static bool copy_pack(Store *store, PackId id, SlotSet *live, const char *directory, FileSink *sink,
                      GError **error)
{
    g_autoptr(Pack) pack = pack_open(store, id, error);
    if (!pack)
        return false;

    g_autofree char *path = store_pack_path(store, id);
    g_autofree char *name = g_strconcat(directory, path + strlen(store->directory), NULL);
    g_autoptr(GArray) ranges = list_ranges(pack, slots_bitmap(live, id, pack->slots));
    bool copied = sink->begin(sink, name, (ByteRange *)(void *)ranges->data, ranges->len, error);
    for (guint i = 0; copied && i < ranges->len; i++)
        copied = copy_range(pack, g_array_index(ranges, ByteRange, i), sink, error);
    return copied;
}

static bool copy_header(Store *store, uint64_t generation, const char *directory, FileSink *sink,
                        GError **error)
{
    g_mutex_lock(&store->header_lock);
    StoreHeader header = store->header;
    g_mutex_unlock(&store->header_lock);
    header.generation = generation;

    g_autofree char *name = store_header_path(directory);
    return sink->begin(sink, name, &(ByteRange){ 0, sizeof header }, 1, error) &&
           sink->write(sink, 0, &header, sizeof header, error);
}

bool store_copy(StorePin *store, const GArray *roots, uint64_t generation, const char *directory,
                FileSink *sink, GError **error)
{
    g_autoptr(SlotSet) live = mark_all(store, roots, error);
    if (!live)
        return false;

    g_autoptr(GArray) packs = slots_list_packs(live);
    for (guint i = 0; i < packs->len; i++)
        if (!copy_pack(store, g_array_index(packs, PackId, i), live, directory, sink, error))
            return false;

    /* Last, since no daemon starts on a store without it. */
    return copy_header(store, generation, directory, sink, error);
}
