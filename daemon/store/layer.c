#include "daemon/store/layer.h"

#include "daemon/util/io.h"

#include <unistd.h>
#include <xxhash.h>

#define LOG_VERSION 1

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
    return record->version == LOG_VERSION && extent->page < disk_pages &&
           extent->count <= disk_pages - extent->page &&
           (!extent->ref || (extent->ref == page_ref(LAYER_PACK, (uint32_t)slots) &&
                             extent->count <= UINT32_MAX - slots));
}

GArray *layer_log_read(int log, uint64_t disk_pages, uint64_t *slots, GError **error)
{
    g_autoptr(GArray) extents = g_array_new(FALSE, FALSE, sizeof(Extent));
    *slots = 0;
    for (;;) {
        Record records[512];
        ssize_t size = pread(log, records, sizeof records, (off_t)(extents->len * sizeof(Record)));
        if (size < 0) {
            fail_errno(error, "cannot read a disk layer's log");
            return NULL;
        }

        size_t count = (size_t)size / sizeof(Record);
        for (size_t i = 0; i < G_N_ELEMENTS(records); i++) {
            if (i == count || records[i].checksum != checksum(&records[i], extents->len))
                return g_steal_pointer(&extents);
            if (!is_sound(&records[i], disk_pages, *slots)) {
                fail(error, ERROR_INTERNAL, "record %u of a disk layer is invalid", extents->len);
                return NULL;
            }
            *slots += records[i].extent.ref ? records[i].extent.count : 0;
            g_array_append_val(extents, records[i].extent);
        }
    }
}
