#include "daemon/store/layer.h"

#include "daemon/util/io.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define LOG_VERSION 2
#define BATCH_RECORDS 512

/* The plugin logs a trim and a write for a page at most, and may confirm each. This bounds the
 * search for a confirmation in a log that a hostile one has made huge and sparse. */
#define MAX_RECORDS_PER_PAGE 4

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

bool layer_log_confirm(int log, uint64_t number)
{
    return layer_log_write(log, number, &(Extent){ 0 }, 1);
}

/* Version 1 has none. */
static bool is_confirmation(const Record *record)
{
    const Extent *extent = &record->extent;
    return record->version == LOG_VERSION && !extent->page && !extent->count && !extent->ref;
}

static bool is_sound(const Record *record, uint64_t disk_pages, uint64_t slots)
{
    const Extent *extent = &record->extent;
    return record->version >= 1 && record->version <= LOG_VERSION && extent->page < disk_pages &&
           extent->count && extent->count <= disk_pages - extent->page &&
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

typedef struct {
    int log;
    uint64_t count;
    uint64_t next;
    Record batch[BATCH_RECORDS];
} Reader;

static const Record *next_record(Reader *reader, GError **error)
{
    uint64_t number = reader->next++;
    size_t size = MIN(reader->count - number, BATCH_RECORDS) * sizeof(Record);
    if (number % BATCH_RECORDS ||
        io_read_at(reader->log, reader->batch, size, number * sizeof(Record)))
        return &reader->batch[number % BATCH_RECORDS];
    fail_errno(error, "cannot read a disk layer's log");
    return NULL;
}

/* The record just read is bad. A power cut can only have done that if none confirms it. */
static bool check_torn(Reader *reader, uint64_t disk_pages, GError **error)
{
    uint64_t bad = reader->next - 1;
    while (reader->next < MIN(reader->count, disk_pages * MAX_RECORDS_PER_PAGE)) {
        const Record *record = next_record(reader, error);
        if (!record)
            return false;
        if (is_confirmation(record) && record->checksum == checksum(record, reader->next - 1))
            return fail(error, ERROR_INTERNAL,
                        "record %" PRIu64 " of a disk layer is damaged, so writes since the last "
                        "snapshot are lost; restore a snapshot",
                        bad);
    }
    return true;
}

static bool replay(int log, uint64_t disk_pages, GTree *extents, uint64_t *slots, GError **error)
{
    struct stat status;
    if (fstat(log, &status) < 0)
        return fail_errno(error, "cannot examine a disk layer's log");

    Reader reader = { .log = log, .count = (uint64_t)status.st_size / sizeof(Record) };
    for (uint64_t i = 0; i < reader.count; i++) {
        const Record *record = next_record(&reader, error);
        if (!record)
            return false;
        if (record->checksum != checksum(record, i))
            return check_torn(&reader, disk_pages, error);
        if (is_confirmation(record))
            continue;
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

/* Slots that are all holes, or all to be read. */
typedef struct {
    uint64_t end;
    bool is_hole;
} Stretch;

/* What lies past the end of the file is no hole: reading it must fail. */
static Stretch stretch_from(int pages, uint64_t slot)
{
    off_t start = (off_t)(slot * PAGE_BYTES);
    off_t data = lseek(pages, start, SEEK_DATA);
    if (data < 0 && errno == ENXIO)
        data = lseek(pages, 0, SEEK_END);
    if (data >= start + (off_t)PAGE_BYTES)
        return (Stretch){ (uint64_t)data / PAGE_BYTES, true };

    off_t hole = lseek(pages, MAX(data, start), SEEK_HOLE);
    return (Stretch){ hole <= start ? UINT64_MAX : ((uint64_t)hole - 1) / PAGE_BYTES + 1, false };
}

GArray *layer_without_holes(const GArray *extents, int pages)
{
    GArray *parts = g_array_sized_new(FALSE, FALSE, sizeof(Extent), extents->len);
    Stretch stretch = { 0 };
    for (guint i = 0; i < extents->len; i++) {
        Extent rest = g_array_index(extents, Extent, i);
        if (!rest.ref)
            g_array_append_val(parts, rest);
        while (rest.ref && rest.count) {
            uint64_t slot = ref_slot(rest.ref);
            if (slot >= stretch.end)
                stretch = stretch_from(pages, slot);
            uint64_t count = MIN(rest.count, stretch.end - slot);
            g_array_append_vals(parts,
                                &(Extent){ rest.page, count, stretch.is_hole ? 0 : rest.ref }, 1);
            rest = (Extent){ rest.page + count, rest.count - count, rest.ref + count };
        }
    }
    return parts;
}
