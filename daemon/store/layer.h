/* A layer holds a guest's disk writes since a checkpoint, in two files.
 *
 * The pages file has dense slots, like a pack, and becomes one at the commit. The log says which
 * disk pages lie in which slots, and which were trimmed. A record is written only once its data
 * is durable, so every record that can be read is true. Each batch of records is confirmed once it
 * is durable too, which tells damage from a batch that a power cut tore. */
#pragma once

#include "daemon/store/page.h"

/* The pack number in a log's extents. Their slots are those of the pages file. */
#define LAYER_PACK UINT32_MAX

/* Writes `extents` as the records from number `first` on. Not synced. */
bool layer_log_write(int log, uint64_t first, const Extent *extents, size_t count);

/* Writes as record `number` that all before it are durable. Not synced. */
bool layer_log_confirm(int log, uint64_t number);

/* What the records before the first torn one come to: extents that do not overlap, in the order of
 * their slots. `slots` counts the dead ones too. The writer may be hostile: the log is refused
 * unless its slots are dense and its pages lie within `disk_pages`, which so bounds the result. */
GArray *layer_log_read(int log, uint64_t disk_pages, uint64_t *slots, GError **error);

/* Those extents with zeros in place of the slots that are holes, which then need no reading. */
GArray *layer_without_holes(const GArray *extents, int pages);
