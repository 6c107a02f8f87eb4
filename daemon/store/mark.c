#include "daemon/store/mark.h"

bool checkpoint_walk(Store *store, CheckpointId id, MapVisitor *visitor, GError **error)
{
    if (visitor->skips(visitor, id))
        return true;

    Manifest manifest;
    if (!manifest_read(store, id, &manifest, error))
        return false;
    for (Part part = 0; part < PART_COUNT; part++)
        if (!map_walk(store_source(store), manifest.parts[part].root, visitor, error))
            return false;
    visitor->node(visitor, id);
    return true;
}

typedef struct {
    MapVisitor visitor;
    SlotSet *marked;
    SlotSet *skipped;
} Marker;

static bool is_marked(MapVisitor *visitor, PageRef node)
{
    const Marker *marker = (Marker *)visitor;
    return slots_has(marker->marked, node) || (marker->skipped && slots_has(marker->skipped, node));
}

static bool mark_data(MapVisitor *visitor, PageRef first, uint64_t count, GError **error)
{
    slots_add(((Marker *)visitor)->marked, first, count);
    return true;
}

static void mark_node(MapVisitor *visitor, PageRef node)
{
    slots_add(((Marker *)visitor)->marked, node, 1);
}

bool mark(Store *store, CheckpointId id, SlotSet *marked, SlotSet *skipped, GError **error)
{
    Marker marker = { { is_marked, mark_data, mark_node }, marked, skipped };
    return checkpoint_walk(store, id, &marker.visitor, error);
}

SlotSet *mark_all(Store *store, const GArray *roots, GError **error)
{
    g_autoptr(SlotSet) marked = slots_new();
    for (guint i = 0; i < roots->len; i++)
        if (!mark(store, g_array_index(roots, CheckpointId, i), marked, NULL, error))
            return NULL;
    return g_steal_pointer(&marked);
}
