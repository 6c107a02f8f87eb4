/* What the daemon asks of the RAM helper (see ../call.h). Bitmaps have a bit for each page.
 *
 * The helper remembers a base, a number that the daemon chose, and which pages may differ from
 * it. While pages are being placed the base is 0, so a crash leaves no false claim behind. */
#pragma once

#include <stdint.h>

#define RAM_PROTOCOL_VERSION 1
#define RAM_PAGE_BYTES UINT64_C(4096)

#define RAM_ENV_SOCKET "CAIRN_RAM_SOCKET"
#define RAM_ENV_BYTES "CAIRN_RAM_BYTES"
#define RAM_ENV_EXACT "CAIRN_RAM_EXACT" /* "1" for exact tracking */

typedef enum {
    RAM_STATUS,   /* -> RamStatus */
    RAM_SCAN,     /* argument: RamScan -> bitmap */
    RAM_READ,     /* body: bitmap -> those pages, in order */
    RAM_PLACE,    /* body: RamPlacements; a pack's descriptor, or none to place zeros */
    RAM_SET_BASE, /* argument: the base that RAM equalled at the last scan or placement */
} RamOperation;

typedef enum {
    RAM_SCAN_SINCE_BASE,
    RAM_SCAN_SINCE_SCAN,
    RAM_SCAN_BEFORE_PLACING, /* as since the base; leaves the pages cheap to overwrite */
} RamScan;

typedef struct {
    uint64_t base;
    uint64_t mappings; /* at most this many, in the guest's RAM */
    uint64_t exact;    /* if not, scans also list pages that were written long ago */
} RamStatus;

typedef struct {
    uint32_t page;
    uint32_t count;
    uint32_t slot;
    uint32_t mapped; /* if not, it is copied */
} RamPlacement;
