#pragma once

#include "guest/protocol.h"

#include <stdbool.h>

typedef struct {
    uint32_t size;
    char data[MAX_ATTRIBUTES_BYTES];
} Attributes;

/* An inode's extended attributes as ENTRY_ATTRIBUTES carries them, in the order of their names.
 * Fails with errno set. */
bool attributes_read(uint32_t inode, Attributes *attributes);
