/* A map says where each page of a RAM, a disk or a file lies.
 *
 * It is a copy-on-write radix tree of fixed depth. A node is itself a page in a pack: 512
 * PageRefs, in which 0 stands for a subtree of zeros. A stored map is named by its root. */
#pragma once

#include "daemon/store/page.h"

#define MAP_PAGES (UINT64_C(1) << 36)

/* A stored map with edits laid over it. It keeps the nodes that it has read, so even a lookup
 * needs the caller's lock. */
typedef struct Map Map;

Map *map_open(PageSource *source, PageRef root);
void map_free(Map *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Map, map_free)

/* The longest extent that starts at `page` and has at most `limit` pages. */
bool map_find(Map *map, uint64_t page, uint64_t limit, Extent *extent, GError **error);
bool map_read(Map *map, uint64_t page, uint64_t count, void *pages, GError **error);

bool map_set(Map *map, const Extent *extent, GError **error);

/* Makes the next save write the stored nodes in these packs anew. */
bool map_evict_nodes(Map *map, GHashTable *packs, GError **error);

/* Writes the changed nodes through `store`, which gives 0 on failure. */
typedef PageRef (*MapNodeStore)(void *context, const void *node, GError **error);
bool map_save(Map *map, MapNodeStore store, void *context, PageRef *root, GError **error);

/* Adds to `usage` (PackId -> count) the slots that the edits took up or gave up in each pack. */
void map_count_usage(const Map *map, GHashTable *usage);

/* Sets the bits, among the first `pages`, at which two stored maps differ. */
bool map_diff(PageSource *source, PageRef a, PageRef b, uint64_t *bitmap, uint64_t pages,
              GError **error);

/* Visits a stored map's slots, data before the nodes above it. */
typedef struct MapVisitor MapVisitor;
struct MapVisitor {
    bool (*skips)(MapVisitor *visitor, PageRef node);
    bool (*data)(MapVisitor *visitor, PageRef first, uint64_t count, GError **error);
    void (*node)(MapVisitor *visitor, PageRef node);
};
bool map_walk(PageSource *source, PageRef root, MapVisitor *visitor, GError **error);
