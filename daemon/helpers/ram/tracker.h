/* Finds the pages of a private mapping that were written, on libc alone.
 *
 * A page that was never written is absent, or still the file's or the kernel's zero page. So every
 * written page is a private one, which any kernel can list. Linux 6.7 adds exactness: a scan
 * write-protects the private pages that it reports, and the next lists only those that have lost
 * the protection. Pages that were never written are not protected, so new mappings cost nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char *ram;
    uint64_t pages;
    int pagemap;
    int userfault; /* -1 unless tracking is exact */
} Tracker;

/* All give false with errno set. */
bool tracker_open(Tracker *tracker, void *ram, uint64_t pages, bool exact);

/* Needed after any part of the range is mapped anew. */
bool tracker_watch(const Tracker *tracker);

/* Sets the bits of written pages. With `rearm`, exact tracking leaves them out of the next scan. */
bool tracker_scan(const Tracker *tracker, bool rearm, uint64_t *bitmap);

/* A scan with `rearm` that looks only at `candidates` and the short gaps between them. With inexact
 * tracking it does nothing. */
bool tracker_rearm(const Tracker *tracker, const uint64_t *candidates, uint64_t *bitmap);

/* Tries exact tracking on a page of this process. */
bool tracker_exact_works(void);
