#include "daemon/store/layer.h"

#include "daemon/util/io.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <xxhash.h>

#define LOG_VERSION 1
#define BATCH_RECORDS 512

typedef struct {
    Extent extent;
    uint32_t version;
    uint32_t checksum;
} Record;

static uint32_t checksum(const Record *record, uint64_t number)
{
    return XXH32(record, offsetof(Record, checksum), (uint32_t)number);
}

bool layer_log_write(int log, uint64_t first, const Extent *extents, size_t count)
{
    g_autofree Record *records = g_new(Record, count);
    for (size_t i = 0; i < count; i++) {
        records[i] = (Record){ .extent = extents[i], .version = LOG_VERSION };
        records[i].checksum = checksum(&records[i], first + i);
    }
    return io_write_at(log, records, count * sizeof(Record), first * sizeof(Record));
}

static bool is_sound(const Record *record, uint64_t disk_pages, uint64_t slots)
{
    const Extent *extent = &record->extent;
    return record->version == LOG_VERSION && extent->page < disk_pages && extent->count &&
           extent->count <= disk_pages - extent->page &&
           (!extent->ref || (extent->ref == page_ref(LAYER_PACK, (uint32_t)slots) &&
                             extent->count <= UINT32_MAX - slots));
}

/* Extents that overlap count as equal, so a lookup finds one that is in the way. */
static gint compare_places(gconstpointer a, gconstpointer b, gpointer unused)
{
    const Extent *left = a;
    const Extent *right = b;
    return (left->page >= right->page + right->count) - (right->page >= left->page + left->count);
}

/* Adds the part of `extent` from page `first` up to `end`, if there is one. */
static void keep(GTree *extents, const Extent *extent, uint64_t first, uint64_t end)
{
    if (first >= end)
        return;
    Extent *part = g_new(Extent, 1);
    *part = (Extent){ first, end - first, extent->ref ? extent->ref + (first - extent->page) : 0 };
    g_tree_insert(extents, part, part);
}

static void lay_over(GTree *extents, const Extent *extent)
{
    uint64_t end = extent->page + extent->count;
    for (const Extent *found; (found = g_tree_lookup(extents, extent));) {
        Extent old = *found;
        g_tree_remove(extents, &old);
        keep(extents, &old, old.page, extent->page);
        keep(extents, &old, end, old.page + old.count);
    }
    keep(extents, extent, extent->page, end);
}

static bool replay(int log, uint64_t disk_pages, GTree *extents, uint64_t *slots, GError **error)
{
    struct stat status;
    if (fstat(log, &status) < 0)
        return fail_errno(error, "cannot examine a disk layer's log");

    Record batch[BATCH_RECORDS];
    uint64_t count = (uint64_t)status.st_size / sizeof(Record);
    for (uint64_t i = 0; i < count; i++) {
        if (i % BATCH_RECORDS == 0 &&
            !io_read_at(log, batch, MIN(count - i, BATCH_RECORDS) * sizeof(Record),
                        i * sizeof(Record)))
            return fail_errno(error, "cannot read a disk layer's log");

        const Record *record = &batch[i % BATCH_RECORDS];
        if (record->checksum != checksum(record, i))
            break;
        if (!is_sound(record, disk_pages, *slots))
            return fail(error, ERROR_INTERNAL, "record %" PRIu64 " of a disk layer is invalid", i);
        *slots += record->extent.ref ? record->extent.count : 0;
        lay_over(extents, &record->extent);
    }
    return true;
}

GArray *layer_log_read(int log, uint64_t disk_pages, uint64_t *slots, GError **error)
{
    g_autoptr(GTree) tree = g_tree_new_full(compare_places, NULL, g_free, NULL);
    *slots = 0;
    if (!replay(log, disk_pages, tree, slots, error))
        return NULL;

    GArray *extents = g_array_new(FALSE, FALSE, sizeof(Extent));
    for (GTreeNode *node = g_tree_node_first(tree); node; node = g_tree_node_next(node))
        g_array_append_vals(extents, g_tree_node_key(node), 1);
    g_array_sort(extents, extent_compare_refs);
    return extents;
}
