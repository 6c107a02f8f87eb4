/* Builds a checkpoint from a layout and its blobs, in any order. One thread at a time. */
#pragma once

#include "daemon/parcel/description.h"
#include "daemon/parcel/layout.h"

typedef struct Assembly Assembly;

/* `description` must outlast it. Without `with_ram`, the result can only be booted. */
Assembly *assembly_new(Store *store, const Description *description, GBytes *layout, bool with_ram,
                       GError **error);
void assembly_free(Assembly *assembly);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Assembly, assembly_free)

bool assembly_put(Assembly *assembly, guint blob, GBytes *pages, GError **error);

/* `slots` says, for each position in the blob, where this store has that page already, or 0. Sets
 * `*linked` if those are all that is needed of it. The caller keeps them alive. */
bool assembly_link(Assembly *assembly, guint blob, const PageRef slots[BLOB_PAGES], bool *linked,
                   GError **error);

/* Makes durable what it has so far, as a checkpoint that is good only for its pages. Adds to
 * `placed`, which may be NULL, the Pieces that were put since the last call. */
Checkpoint *assembly_save(Assembly *assembly, GArray *placed, GError **error);

/* Once all is saved. `added` is the space that it has taken. */
Checkpoint *assembly_finish(Assembly *assembly, uint64_t *added, GError **error);
