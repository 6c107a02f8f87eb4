/* Who takes up the store's space. */
#pragma once

#include "daemon/store/store.h"

/* `holdings` has a GArray of CheckpointId for each holder, and must name all that is alive. Gives,
 * for each, the bytes that no other holder uses, leaving out those that damage hides. */
uint64_t *store_measure(StorePin *store, const GPtrArray *holdings);
