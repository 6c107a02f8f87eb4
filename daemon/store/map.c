#include "daemon/store/map.h"

#include "daemon/util/bitmap.h"

#define FANOUT_BITS 9
#define FANOUT (1 << FANOUT_BITS)
#define TOP_LEVEL 3 /* leaves are level 0 */

typedef struct Node {
    PageRef refs[FANOUT];
    bool changed;
    struct Node *children[]; /* those read so far; a leaf has none */
} Node;

struct Map {
    PageSource *source;
    PageRef root_ref;
    Node *root;
    GHashTable *usage; /* PackId -> gssize, on the heap so that a change takes one lookup */
};

/* The pages under one entry of a node. */
static uint64_t span(int level)
{
    return UINT64_C(1) << (FANOUT_BITS * level);
}

static size_t index_of(uint64_t page, int level)
{
    return page / span(level) % FANOUT;
}

static bool read_refs(PageSource *source, PageRef ref, PageRef *refs, GError **error)
{
    return extent_read(source, &(Extent){ .count = 1, .ref = ref }, refs, error);
}

static Node *load(Map *map, Node **node, PageRef ref, int level, GError **error)
{
    if (!*node) {
        *node = g_malloc0(sizeof(Node) + (level ? FANOUT * sizeof(Node *) : 0));
        if (!read_refs(map->source, ref, (*node)->refs, error))
            g_clear_pointer(node, g_free);
    }
    return *node;
}

static void node_free(Node *node, int level)
{
    for (size_t i = 0; node && level && i < FANOUT; i++)
        node_free(node->children[i], level - 1);
    g_free(node);
}

Map *map_open(PageSource *source, PageRef root)
{
    Map *map = g_new(Map, 1);
    *map = (Map){ .source = source,
                  .root_ref = root,
                  .usage = g_hash_table_new_full(NULL, NULL, NULL, g_free) };
    return map;
}

void map_free(Map *map)
{
    node_free(map->root, TOP_LEVEL);
    g_hash_table_unref(map->usage);
    g_free(map);
}

/* The nodes on the way to a page, down to its leaf or to the entry of a subtree of zeros. */
typedef struct {
    Node *nodes[TOP_LEVEL + 1];
    int level;
} Path;

static bool descend(Map *map, uint64_t page, bool through_zeros, Path *path, GError **error)
{
    if (page >= MAP_PAGES)
        return fail(error, ERROR_INTERNAL, "a page lies beyond the end of a map");

    Node *node = load(map, &map->root, map->root_ref, TOP_LEVEL, error);
    for (path->level = TOP_LEVEL; node; path->level--) {
        size_t i = index_of(page, path->level);
        path->nodes[path->level] = node;
        if (path->level == 0 || (!through_zeros && !node->refs[i] && !node->children[i]))
            return true;
        node = load(map, &node->children[i], node->refs[i], path->level - 1, error);
    }
    return false;
}

static uint64_t end_of_entry(uint64_t page, int level)
{
    return (page / span(level) + 1) * span(level);
}

bool map_find(Map *map, uint64_t page, uint64_t limit, Extent *extent, GError **error)
{
    *extent = (Extent){ .page = page };
    for (uint64_t end = page + limit; page < end;) {
        Path path;
        if (!descend(map, page, false, &path, error))
            return false;

        const PageRef *refs = path.nodes[path.level]->refs;
        do {
            PageRef ref = refs[index_of(page, path.level)];
            if (!extent->count)
                extent->ref = ref;
            if (!extent_continues(extent, page, ref))
                return true;
            page = MIN(end, end_of_entry(page, path.level));
            extent->count = page - extent->page;
        } while (path.level == 0 && page < end && page % FANOUT);
    }
    return true;
}

bool map_read(Map *map, uint64_t page, uint64_t count, void *pages, GError **error)
{
    Extent extent;
    for (uint64_t done = 0; done < count; done += extent.count)
        if (!map_find(map, page + done, count - done, &extent, error) ||
            !extent_read(map->source, &extent, (char *)pages + done * PAGE_BYTES, error))
            return false;
    return true;
}

static gssize *usage_of(Map *map, PageRef ref)
{
    gssize *count = g_hash_table_lookup(map->usage, GUINT_TO_POINTER(ref_pack(ref)));
    if (!count)
        g_hash_table_insert(map->usage, GUINT_TO_POINTER(ref_pack(ref)), count = g_new0(gssize, 1));
    return count;
}

static void replace_ref(Map *map, PageRef *place, PageRef ref)
{
    if (*place)
        --*usage_of(map, *place);
    if (ref)
        ++*usage_of(map, ref);
    *place = ref;
}

bool map_set(Map *map, const Extent *extent, GError **error)
{
    for (uint64_t page = extent->page; page < extent->page + extent->count;) {
        Path path;
        if (!descend(map, page, extent->ref != 0, &path, error))
            return false;

        PageRef ref = extent->ref ? extent->ref + (page - extent->page) : 0;
        PageRef *place = &path.nodes[path.level]->refs[index_of(page, path.level)];
        if (*place != ref) {
            replace_ref(map, place, ref);
            for (int level = path.level; level <= TOP_LEVEL; level++)
                path.nodes[level]->changed = true;
        }
        page = end_of_entry(page, path.level);
    }
    return true;
}

static bool evict(Map *map, Node **place, PageRef ref, int level, GHashTable *packs, GError **error)
{
    if (!ref && !*place)
        return true;
    Node *node = load(map, place, ref, level, error);
    if (!node)
        return false;

    node->changed |= g_hash_table_contains(packs, GUINT_TO_POINTER(ref_pack(ref)));
    for (size_t i = 0; level && i < FANOUT; i++) {
        if (!evict(map, &node->children[i], node->refs[i], level - 1, packs, error))
            return false;
        node->changed |= node->children[i] && node->children[i]->changed;
    }
    return true;
}

bool map_evict_nodes(Map *map, GHashTable *packs, GError **error)
{
    return evict(map, &map->root, map->root_ref, TOP_LEVEL, packs, error);
}

static bool save(Map *map, Node *node, int level, PageRef *place, MapNodeStore store, void *context,
                 GError **error)
{
    if (!node || !node->changed)
        return true;
    for (size_t i = 0; level && i < FANOUT; i++)
        if (!save(map, node->children[i], level - 1, &node->refs[i], store, context, error))
            return false;

    PageRef ref = 0;
    if (!page_is_zero(node->refs) && !(ref = store(context, node->refs, error)))
        return false;
    replace_ref(map, place, ref);
    node->changed = false;
    return true;
}

bool map_save(Map *map, MapNodeStore store, void *context, PageRef *root, GError **error)
{
    if (!save(map, map->root, TOP_LEVEL, &map->root_ref, store, context, error))
        return false;
    *root = map->root_ref;
    return true;
}

void map_count_usage(const Map *map, GHashTable *usage)
{
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, map->usage);
    for (gpointer pack, change; g_hash_table_iter_next(&iter, &pack, &change);) {
        gssize count = (gssize)g_hash_table_lookup(usage, pack) + *(gssize *)change;
        if (count)
            g_hash_table_insert(usage, pack, GSIZE_TO_POINTER(count));
        else
            g_hash_table_remove(usage, pack);
    }
}

static bool diff(PageSource *source, PageRef a, PageRef b, int level, uint64_t first,
                 uint64_t *bitmap, uint64_t pages, GError **error)
{
    if (a == b)
        return true;
    if (level < 0) {
        bitmap_fill(bitmap, first, 1, true);
        return true;
    }

    PageRef left[FANOUT];
    PageRef right[FANOUT];
    if (!read_refs(source, a, left, error) || !read_refs(source, b, right, error))
        return false;
    for (size_t i = 0; i < FANOUT && first < pages; i++, first += span(level))
        if (!diff(source, left[i], right[i], level - 1, first, bitmap, pages, error))
            return false;
    return true;
}

bool map_diff(PageSource *source, PageRef a, PageRef b, uint64_t *bitmap, uint64_t pages,
              GError **error)
{
    return diff(source, a, b, TOP_LEVEL, 0, bitmap, pages, error);
}

static bool walk(PageSource *source, PageRef ref, int level, MapVisitor *visitor, GError **error)
{
    if (!ref || visitor->skips(visitor, ref))
        return true;

    PageRef refs[FANOUT];
    if (!read_refs(source, ref, refs, error))
        return false;
    for (size_t i = 0, count; i < FANOUT; i += count) {
        count = 1;
        if (!refs[i])
            continue;
        while (level == 0 && i + count < FANOUT && refs[i + count] == refs[i] + count)
            count++;
        if (level ? !walk(source, refs[i], level - 1, visitor, error)
                  : !visitor->data(visitor, refs[i], count, error))
            return false;
    }
    visitor->node(visitor, ref);
    return true;
}

bool map_walk(PageSource *source, PageRef root, MapVisitor *visitor, GError **error)
{
    return walk(source, root, TOP_LEVEL, visitor, error);
}
