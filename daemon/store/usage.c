#include "daemon/store/usage.h"

#include "daemon/store/mark.h"
#include "daemon/store/pack.h"

static SlotSet *mark_holding(Store *store, const GArray *holding, SlotSet *shared)
{
    SlotSet *held = slots_new();
    for (guint i = 0; i < holding->len; i++)
        mark(store, g_array_index(holding, CheckpointId, i), held, shared, NULL);
    return held;
}

/* All that lies under a shared node is shared, so no node is read more than twice. */
uint64_t *store_measure(StorePin *store, const GPtrArray *holdings)
{
    g_autoptr(SlotSet) used = slots_new();
    g_autoptr(SlotSet) shared = slots_new();
    for (guint i = 0; i < holdings->len; i++) {
        g_autoptr(SlotSet) held = mark_holding(store, holdings->pdata[i], shared);
        slots_merge(used, held, shared);
    }

    uint64_t *bytes = g_new(uint64_t, holdings->len);
    for (guint i = 0; i < holdings->len; i++) {
        g_autoptr(SlotSet) held = mark_holding(store, holdings->pdata[i], shared);
        bytes[i] = slots_count_outside(held, shared) * (PAGE_BYTES + sizeof(Checksum));
    }
    return bytes;
}
