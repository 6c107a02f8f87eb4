/* The store's vocabulary. Everything stored is little-endian. */
#pragma once

#include "daemon/util/error.h"

#include <stdint.h>

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

#define PAGE_BYTES UINT64_C(4096)

/* From 1. Higher numbers than the last stand for disk layers. */
typedef uint32_t PackId;
#define LAST_PACK UINT32_C(0x7fffffff)

/* The keys of a table whose keys are PackIds, as a GArray. */
static inline GArray *pack_ids_of(GHashTable *table)
{
    GArray *packs = g_array_new(FALSE, FALSE, sizeof(PackId));
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, table);
    for (gpointer id; g_hash_table_iter_next(&iter, &id, NULL);)
        g_array_append_vals(packs, &(PackId){ GPOINTER_TO_UINT(id) }, 1);
    return packs;
}

/* Where a page lies: a pack and a slot in it. Adding n moves n slots on. 0 is a page of zeros. */
typedef uint64_t PageRef;

static inline PageRef page_ref(PackId pack, uint32_t slot)
{
    return (uint64_t)pack << 32 | slot;
}

static inline PackId ref_pack(PageRef ref)
{
    return (PackId)(ref >> 32);
}

static inline uint32_t ref_slot(PageRef ref)
{
    return (uint32_t)ref;
}

/* Consecutive pages that lie in consecutive slots from `ref`, or are all zero. */
typedef struct {
    uint64_t page;
    uint64_t count;
    PageRef ref;
} Extent;

static inline bool extent_continues(const Extent *extent, uint64_t page, PageRef ref)
{
    return page == extent->page + extent->count &&
           ref == (extent->ref ? extent->ref + extent->count : 0);
}

static inline gint extent_compare_refs(gconstpointer a, gconstpointer b)
{
    PageRef left = ((const Extent *)a)->ref;
    PageRef right = ((const Extent *)b)->ref;
    return (left > right) - (left < right);
}

static inline bool page_is_zero(const void *page)
{
    static const char zeros[PAGE_BYTES];
    return memcmp(page, zeros, PAGE_BYTES) == 0;
}

/* Reads slots. The daemon's source opens packs by name; the disk plugin's has only descriptors. */
typedef struct PageSource PageSource;
struct PageSource {
    bool (*read)(PageSource *source, PageRef first, size_t count, void *pages, GError **error);
};

static inline bool extent_read(PageSource *source, const Extent *extent, void *pages,
                               GError **error)
{
    if (extent->ref)
        return source->read(source, extent->ref, extent->count, pages, error);
    memset(pages, 0, extent->count * PAGE_BYTES);
    return true;
}
