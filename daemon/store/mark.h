/* Finds the slots that checkpoints use. */
#pragma once

#include "daemon/store/checkpoint.h"
#include "daemon/store/map.h"
#include "daemon/store/slots.h"

/* Visits all of a checkpoint's maps, and then its manifest as if that were their root. */
bool checkpoint_walk(Store *store, CheckpointId id, MapVisitor *visitor, GError **error);

/* Adds the checkpoint's slots to `marked`, leaving out what lies under the nodes in `skipped`,
 * which may be NULL. */
bool mark(Store *store, CheckpointId id, SlotSet *marked, SlotSet *skipped, GError **error);

/* The slots of a GArray of CheckpointId. */
SlotSet *mark_all(Store *store, const GArray *roots, GError **error);
