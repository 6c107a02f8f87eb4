/* Compares every page of RAM with a checkpoint, relying on neither tracking nor stored checksums
 * to say which differ. */
#include "daemon/store/map.h"
#include "daemon/vm/internal.h"

#include <inttypes.h>
#include <xxh_x86dispatch.h>

#define BATCH_PAGES 32

static uint64_t digest(const void *pages, uint64_t index)
{
    return XXH3_64bits((const char *)pages + index * PAGE_BYTES, PAGE_BYTES);
}

static bool add_digests(void *digests, uint64_t page, uint64_t count, const void *pages,
                        GError **error)
{
    for (uint64_t i = 0; i < count; i++)
        g_array_append_vals(digests, &(uint64_t){ digest(pages, i) }, 1);
    return true;
}

GArray *audit_digest_ram(Vm *vm, GError **error)
{
    g_autofree uint64_t *all = ram_bitmap_new(vm, true);
    g_autoptr(GArray) digests = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    return ram_read(vm, all, add_digests, digests, error) ? g_steal_pointer(&digests) : NULL;
}

bool audit_compare(const GArray *digests, const Checkpoint *checkpoint, GError **error)
{
    PageSource *source = store_source(checkpoint->store);
    g_autoptr(Map) map = map_open(source, checkpoint->manifest.parts[PART_RAM].root);
    char batch[BATCH_PAGES * PAGE_BYTES];
    Extent extent;
    for (uint64_t page = 0; page < digests->len; page += extent.count) {
        if (!map_find(map, page, MIN(digests->len - page, BATCH_PAGES), &extent, error) ||
            !extent_read(source, &extent, batch, error))
            return false;
        for (uint64_t i = 0; i < extent.count; i++)
            if (digest(batch, i) != g_array_index(digests, uint64_t, page + i))
                return fail(error, ERROR_INTERNAL,
                            "audit: page %" PRIu64 " of RAM differs from the checkpoint", page + i);
    }
    return true;
}

bool audit_ram(Vm *vm, const Checkpoint *checkpoint, GError **error)
{
    g_autoptr(GArray) digests = audit_digest_ram(vm, error);
    return digests && audit_compare(digests, checkpoint, error);
}
