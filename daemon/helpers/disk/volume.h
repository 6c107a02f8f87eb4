/* The disk that one guest sees. Any thread may call in. All give false with errno set. */
#pragma once

#include "daemon/helpers/disk/protocol.h"

typedef struct Volume Volume;

Volume *volume_new(void);
void volume_free(Volume *volume);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Volume, volume_free)

/* A write that needs space fails with ENOSPC while the layer's filesystem has less free. */
void volume_set_reserve(Volume *volume, uint64_t bytes);

bool volume_read(Volume *volume, uint64_t page, uint64_t count, void *pages);

/* NULL `pages` makes them zero. */
bool volume_write(Volume *volume, uint64_t page, uint64_t count, const void *pages);

/* Makes all finished writes survive power loss. */
bool volume_flush(Volume *volume);

/* These two take over the descriptors that they keep, and set them to -1. */
bool volume_next_layer(Volume *volume, uint64_t number, int fds[DISK_FD_COUNT]);
bool volume_rebase(Volume *volume, const DiskBase *base, int *pack_fds, size_t n_packs,
                   uint64_t first_layer);
