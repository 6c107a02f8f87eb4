#include "daemon/parcel/layout.h"

#include "daemon/store/map.h"
#include "daemon/store/pack.h"

/* A guest's page cache repeats pages of its disk. This many of those are recognized. */
#define MAX_REMEMBERED_PAGES (1U << 18)

typedef struct {
    Checksum checksum;
    uint32_t blob;
    uint16_t position;
} Place;

typedef struct {
    Store *store;
    GArray *shipped; /* Pieces, in the order of their slots */
    Layout *layout;
    guint filled; /* pages in the last blob */
    GHashTable *places;
} Planner;

static Layout *layout_new(guint blobs)
{
    return g_memdup2(&(Layout){ g_array_new(FALSE, FALSE, sizeof(Piece)), blobs }, sizeof(Layout));
}

void layout_free(Layout *layout)
{
    g_array_unref(layout->pieces);
    g_free(layout);
}

static gint compare_slots(gconstpointer a, gconstpointer b)
{
    PageRef left = ((const Piece *)a)->ref;
    PageRef right = ((const Piece *)b)->ref;
    return (left > right) - (left < right);
}

static gint compare_blobs(gconstpointer a, gconstpointer b)
{
    return (gint)((const Piece *)a)->run.blob - (gint)((const Piece *)b)->run.blob;
}

/* The number of pieces that sort before `key`. */
static guint count_before(const GArray *pieces, const Piece *key, GCompareFunc compare)
{
    guint low = 0;
    for (guint high = pieces->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (compare(&g_array_index(pieces, Piece, middle), key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool find_shipped(const Planner *planner, PageRef ref, Place *place)
{
    guint count = count_before(planner->shipped, &(Piece){ .ref = ref + 1 }, compare_slots);
    const Piece *piece = count ? &g_array_index(planner->shipped, Piece, count - 1) : NULL;
    if (!piece || ref - piece->ref >= piece->run.count)
        return false;
    place->blob = piece->run.blob;
    place->position = (uint16_t)(piece->run.position + ref - piece->ref);
    return true;
}

static guint hash_place(gconstpointer place)
{
    return (guint)((const Place *)place)->checksum.low64;
}

static gboolean same_contents(gconstpointer a, gconstpointer b)
{
    return XXH128_isEqual(((const Place *)a)->checksum, ((const Place *)b)->checksum);
}

static Place choose_place(Planner *planner, Part part, PageRef ref, Checksum checksum)
{
    Place place = { .checksum = checksum };
    if (find_shipped(planner, ref, &place))
        return place;
    const Place *twin = g_hash_table_lookup(planner->places, &place);
    if (twin)
        return *twin;

    if (planner->filled % BLOB_PAGES == 0)
        planner->layout->blobs++;
    place.blob = planner->layout->blobs - 1;
    place.position = planner->filled++ % BLOB_PAGES;
    if (part == PART_DISK && g_hash_table_size(planner->places) < MAX_REMEMBERED_PAGES)
        g_hash_table_add(planner->places, g_memdup2(&place, sizeof place));
    return place;
}

static void add_page(GArray *pieces, Part part, uint64_t page, PageRef ref, Place place)
{
    Piece *last = pieces->len ? &g_array_index(pieces, Piece, pieces->len - 1) : NULL;
    if (last && last->run.part == part && last->run.page + last->run.count == page &&
        last->ref + last->run.count == ref && last->run.blob == place.blob &&
        last->run.position + last->run.count == place.position)
        last->run.count++;
    else
        g_array_append_vals(
            pieces, &(Piece){ { place.blob, place.position, 1, part, (uint32_t)page }, ref }, 1);
}

static bool plan_extent(Planner *planner, Part part, const Extent *extent, GError **error)
{
    g_autoptr(Pack) pack = pack_open(planner->store, ref_pack(extent->ref), error);
    Checksum checksums[BLOB_PAGES];
    if (!pack || !pack_read_checksums(pack, ref_slot(extent->ref), extent->count, checksums, error))
        return false;

    for (uint64_t i = 0; i < extent->count; i++)
        add_page(planner->layout->pieces, part, extent->page + i, extent->ref + i,
                 choose_place(planner, part, extent->ref + i, checksums[i]));
    return planner->layout->pieces->len <= MAX_LAYOUT_RUNS ||
           fail(error, ERROR_TOO_LARGE, "the snapshot's pages lie in more than %u runs",
                MAX_LAYOUT_RUNS);
}

static bool plan_part(Planner *planner, const Checkpoint *checkpoint, Part part, GError **error)
{
    g_autoptr(Map) map =
        map_open(store_source(planner->store), checkpoint->manifest.parts[part].root);
    Extent extent;
    for (uint64_t page = 0; page < MAP_PAGES; page += extent.count) {
        if (!map_find(map, page, MAP_PAGES - page, &extent, error))
            return false;
        for (uint64_t done = 0; extent.ref && done < extent.count; done += BLOB_PAGES) {
            Extent batch = { page + done, MIN(extent.count - done, BLOB_PAGES), extent.ref + done };
            if (!plan_extent(planner, part, &batch, error))
                return false;
        }
    }
    return true;
}

Layout *layout_plan(const Checkpoint *checkpoint, const Layout *shipped, GError **error)
{
    static const Part order[PART_COUNT] = { PART_DISK,   PART_RAM,    PART_DEVICES,
                                            PART_KERNEL, PART_INITRD, PART_INDEX };
    g_autoptr(Layout) layout = layout_new(shipped ? shipped->blobs : 0);
    g_autoptr(GArray) by_slot = g_array_copy(shipped ? shipped->pieces : layout->pieces);
    g_array_sort(by_slot, compare_slots);
    g_autoptr(GHashTable) places = g_hash_table_new_full(hash_place, same_contents, g_free, NULL);

    Planner planner = { checkpoint->store, by_slot, layout, 0, places };
    for (size_t i = 0; i < PART_COUNT; i++)
        if (!plan_part(&planner, checkpoint, order[i], error))
            return NULL;
    g_array_sort(layout->pieces, compare_blobs);
    return g_steal_pointer(&layout);
}

Piece *layout_pieces(const Layout *layout, guint blob, guint *count)
{
    guint first = count_before(layout->pieces, &(Piece){ .run.blob = blob }, compare_blobs);
    *count = count_before(layout->pieces, &(Piece){ .run.blob = blob + 1 }, compare_blobs) - first;
    return *count ? &g_array_index(layout->pieces, Piece, first) : NULL;
}

GBytes *layout_read_blob(const Layout *layout, Store *store, guint blob, GError **error)
{
    guint count;
    const Piece *pieces = layout_pieces(layout, blob, &count);
    g_autofree char *pages = g_malloc(BLOB_BYTES);
    guint filled = 0;

    /* A page's first piece comes before any that repeat it. */
    for (const Piece *piece = pieces; piece < pieces + count; piece++) {
        guint end = piece->run.position + piece->run.count;
        Extent new = { 0, end - filled, piece->ref + filled - piece->run.position };
        if (end > filled &&
            !extent_read(store_source(store), &new, pages + filled * PAGE_BYTES, error))
            return NULL;
        filled = MAX(filled, end);
    }
    return g_bytes_new_take(g_steal_pointer(&pages), filled * PAGE_BYTES);
}

GBytes *layout_encode(const Layout *layout)
{
    Run *runs = g_new(Run, layout->pieces->len);
    for (guint i = 0; i < layout->pieces->len; i++)
        runs[i] = g_array_index(layout->pieces, Piece, i).run;
    return g_bytes_new_take(runs, layout->pieces->len * sizeof(Run));
}

Layout *layout_decode(GBytes *bytes, guint blobs, const uint64_t *part_bytes, GError **error)
{
    uint64_t room[PART_COUNT];
    uint64_t pages[PART_COUNT];
    for (Part part = 0; part < PART_COUNT; part++)
        room[part] = pages[part] = (part_bytes[part] + PAGE_BYTES - 1) / PAGE_BYTES;

    gsize size;
    const Run *runs = g_bytes_get_data(bytes, &size);
    g_autoptr(Layout) layout = layout_new(blobs);
    for (size_t i = 0; i < size / sizeof(Run); i++) {
        Run run = runs[i];
        if (run.blob >= blobs || (i && run.blob < runs[i - 1].blob) || !run.count ||
            run.position + run.count > BLOB_PAGES || run.part >= PART_COUNT ||
            (uint64_t)run.page + run.count > pages[run.part] || run.count > room[run.part]) {
            fail(error, ERROR_INVALID_REQUEST, "the snapshot's layout is invalid at run %zu", i);
            return NULL;
        }
        room[run.part] -= run.count;
        g_array_append_vals(layout->pieces, &(Piece){ run, 0 }, 1);
    }
    return g_steal_pointer(&layout);
}
