/* The index lists an image's files as they were when it had just booted. Every checkpoint that
 * descends from the image carries it, and an export leaves out what still matches it. */
#pragma once

#include "daemon/store/checkpoint.h"
#include "daemon/vm/transfer.h"

#define MAX_INDEX_BYTES (256 * MIB)

GBytes *index_make(Channel *channel, GError **error);

/* A checkpoint like `base`, with that index. */
Checkpoint *index_attach(Checkpoint *base, GBytes *index, GError **error);

bool index_send(const Checkpoint *checkpoint, Transfer *transfer, GError **error);
