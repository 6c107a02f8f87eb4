#pragma once

#include "daemon/store/store.h"
#include "daemon/util/bytes.h"

/* Writes the files of a store that holds just `roots`, a GArray of CheckpointId, and suits a
 * database of that generation. Their names begin with `directory`. Every page is checked. */
bool store_copy(StorePin *store, const GArray *roots, uint64_t generation, const char *directory,
                FileSink *sink, GError **error);
