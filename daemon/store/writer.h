/* Derives a new checkpoint from a base, at a cost that follows the difference. One thread at a
 * time. After any failure it can only be freed, which leaves nothing that collection won't take. */
#pragma once

#include "daemon/store/checkpoint.h"
#include "daemon/store/map.h"

typedef struct CheckpointWriter CheckpointWriter;

/* With no `base`, every part starts empty. */
CheckpointWriter *writer_new(Store *store, Checkpoint *base, GError **error);
void writer_free(CheckpointWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CheckpointWriter, writer_free)

/* Any thread may call this. Putting pages and awaiting a sync then fail, also in the middle. */
void writer_cancel(CheckpointWriter *writer);

/* For lookups in what has been put so far. */
Map *writer_map(CheckpointWriter *writer, Part part);

void writer_set_size(CheckpointWriter *writer, Part part, uint64_t bytes);
void writer_empty_part(CheckpointWriter *writer, Part part);

/* Pages of zeros, and pages that already hold these bytes, take no space. */
bool writer_put_pages(CheckpointWriter *writer, Part part, uint64_t page, uint64_t count,
                      const void *pages, GError **error);

/* Uses slots of another checkpoint, which the caller holds until this one is finished. */
bool writer_share(CheckpointWriter *writer, Part part, const Extent *extent, GError **error);

/* Replaces a whole part. */
bool writer_put_bytes(CheckpointWriter *writer, Part part, GBytes *bytes, GError **error);

/* Applies a layer (see layer.h) to the disk. The pages file may be linked into the store, after
 * which it must only be unlinked. */
bool writer_put_layer(CheckpointWriter *writer, const char *pages_path, const char *log_path,
                      GError **error);

/* These do early the syncs that writer_finish would need for all that has been put. */
void writer_begin_sync(CheckpointWriter *writer);
bool writer_await_sync(CheckpointWriter *writer, GError **error);

/* On success the checkpoint survives power loss. `added`, if given, is the space that it takes
 * beyond its base. */
Checkpoint *writer_finish(CheckpointWriter *writer, const char *machine, uint64_t *added,
                          GError **error);
