/* Away from its store, a checkpoint's pages lie in numbered blobs, and a layout says which lie
 * where. A page that it leaves out is zeros. */
#pragma once

#include "daemon/store/checkpoint.h"

#define BLOB_PAGES 1024
#define BLOB_BYTES (BLOB_PAGES * PAGE_BYTES)
#define MAX_BLOBS (1U << 21)
#define MAX_LAYOUT_RUNS (1U << 22)

/* Blobs in memory at once, in each transfer. */
#define BLOB_DEPTH 4

/* As stored. Consecutive pages of a part, at consecutive positions in a blob. */
typedef struct {
    uint32_t blob;
    uint16_t position;
    uint16_t count;
    uint32_t part;
    uint32_t page;
} Run;

#define MAX_LAYOUT_BYTES (MAX_LAYOUT_RUNS * sizeof(Run))

/* A run, and the slots here that hold the same pages. */
typedef struct {
    Run run;
    PageRef ref;
} Piece;

/* Pieces, in the order of their blobs. */
typedef struct {
    GArray *pieces;
    guint blobs;
} Layout;

void layout_free(Layout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layout, layout_free)

/* Uses what `shipped`, which may be NULL, says of the slots in its blobs, and puts the rest into
 * new blobs that are numbered after those. */
Layout *layout_plan(const Checkpoint *checkpoint, const Layout *shipped, GError **error);

/* One blob's. */
Piece *layout_pieces(const Layout *layout, guint blob, guint *count);

/* The pages of a new blob. */
GBytes *layout_read_blob(const Layout *layout, Store *store, guint blob, GError **error);

GBytes *layout_encode(const Layout *layout);

/* From a stranger. `part_bytes` has the size of each part. Its pieces have no slots. */
Layout *layout_decode(GBytes *bytes, guint blobs, const uint64_t *part_bytes, GError **error);
