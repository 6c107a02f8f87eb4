/* What the daemon asks of the disk plugin (see ../call.h). The plugin opens no file itself.
 *
 * The guest's disk is a stored map with numbered layers over it, of which the last takes writes. */
#pragma once

#include "daemon/store/page.h"

#define DISK_PROTOCOL_VERSION 2

typedef enum {
    DISK_FLUSH,
    DISK_NEXT_LAYER, /* argument: its number; descriptors: DiskLayerFd. Seals the one before. */
    DISK_REBASE,     /* argument: the first layer to keep; body: DiskBase; descriptors: its packs */
    DISK_SET_RESERVE, /* since version 2; argument: the bytes that writes must leave free */
} DiskOperation;

typedef enum {
    DISK_FD_READ_PAGES,
    DISK_FD_WRITE_PAGES,
    DISK_FD_LOG,
    DISK_FD_COUNT,
} DiskLayerFd;

typedef struct {
    PageRef root;
    PackId packs[];
} DiskBase;
