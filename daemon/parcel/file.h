/* A whole snapshot as one file, which is also a valid zstd stream. */
#pragma once

#include "daemon/parcel/description.h"
#include "daemon/util/bytes.h"

/* Holds the checkpoint until the source is freed. Sets the description's count of blobs. */
bool file_save(Checkpoint *checkpoint, Description *description, Source *file, GError **error);

typedef struct Loader Loader;

/* Can refuse the snapshot before any of it is stored. */
typedef bool (*Doorkeeper)(void *context, const Description *description, GError **error);

Loader *loader_new(Store *store, bool with_ram, Doorkeeper admit, void *context);
void loader_free(Loader *loader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Loader, loader_free)

bool loader_write(Loader *loader, const void *data, size_t size, GError **error);

/* The description is the loader's. `added` is the space that the checkpoint has taken. */
Checkpoint *loader_finish(Loader *loader, const Description **description, uint64_t *added,
                          GError **error);
