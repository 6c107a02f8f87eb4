#include "daemon/helpers/ram/tracker.h"

#include "daemon/helpers/ram/crew.h"
#include "daemon/helpers/ram/protocol.h"
#include "daemon/util/bitmap.h"
#include "daemon/util/io.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The interface of Linux 6.7, which Debian 12's headers lack. */
#define FEATURE_WP_UNPOPULATED (1 << 13)
#define FEATURE_WP_ASYNC (1 << 15)
enum {
    SCAN_PROTECT_MATCHES = 1,
    SCAN_REQUIRE_ASYNC = 2
};
enum {
    IS_WRITTEN = 2,
    IS_FILE = 4,
    IS_PRESENT = 8,
    IS_SWAPPED = 16,
    IS_ZERO_PAGE = 32
};
typedef struct {
    uint64_t start, end, categories;
} Region;
typedef struct {
    uint64_t size, flags, start, end, walk_end, regions, n_regions, max_pages;
    uint64_t inverted, all_of, any_of, reported;
} ScanRequest;
#define IOCTL_PAGEMAP_SCAN _IOWR('f', 16, ScanRequest)

#define ENTRY_PRESENT (UINT64_C(1) << 63)
#define ENTRY_SWAPPED (UINT64_C(1) << 62)
#define ENTRY_FILE (UINT64_C(1) << 61)

/* Stepping over this many pages costs about as much as one more system call. */
#define CHEAP_GAP_PAGES 64
#define BATCH 2048

/* What one thread scans at a time. Sections share no word of a bitmap. */
#define SECTION_PAGES UINT64_C(32768)
#define SECTIONS_PER_THREAD 2

typedef struct {
    const Tracker *tracker;
    uint64_t *bitmap;
} Scan;

bool tracker_open(Tracker *tracker, void *ram, uint64_t pages, bool exact)
{
    *tracker = (Tracker){ ram, pages, open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC), -1 };
    if (exact) {
        struct uffdio_api api = { UFFD_API, FEATURE_WP_ASYNC | FEATURE_WP_UNPOPULATED, 0 };
        tracker->userfault = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
        if (tracker->userfault < 0 || ioctl(tracker->userfault, UFFDIO_API, &api) < 0)
            return false;
    }
    return tracker->pagemap >= 0 && tracker_watch(tracker);
}

bool tracker_watch(const Tracker *tracker)
{
    uint64_t bytes = tracker->pages * RAM_PAGE_BYTES;
    struct uffdio_register range = { .range = { (uintptr_t)tracker->ram, bytes },
                                     .mode = UFFDIO_REGISTER_MODE_WP };
    /* One write to a huge page would count as 512. Fails only where there are none. */
    madvise(tracker->ram, bytes, MADV_NOHUGEPAGE);
    return madvise(tracker->ram, bytes, MADV_DONTDUMP) == 0 &&
           (tracker->userfault < 0 || ioctl(tracker->userfault, UFFDIO_REGISTER, &range) == 0);
}

/* Sets the bits of the pages from `start` up to `end` that match `request`. */
static bool scan_matches(const Scan *scan, ScanRequest request, uint64_t start, uint64_t end)
{
    Region regions[BATCH];
    uintptr_t ram = (uintptr_t)scan->tracker->ram;
    request.size = sizeof request;
    request.flags |= SCAN_REQUIRE_ASYNC;
    request.start = ram + start * RAM_PAGE_BYTES;
    request.end = ram + end * RAM_PAGE_BYTES;
    request.regions = (uintptr_t)regions;
    request.n_regions = BATCH;
    request.reported = IS_WRITTEN;

    while (request.start < request.end) {
        int count = ioctl(scan->tracker->pagemap, IOCTL_PAGEMAP_SCAN, &request);
        if (count < 0)
            return false;
        for (int i = 0; i < count; i++)
            bitmap_fill(scan->bitmap, (regions[i].start - ram) / RAM_PAGE_BYTES,
                        (regions[i].end - regions[i].start) / RAM_PAGE_BYTES, true);
        request.start = count == BATCH ? request.walk_end : request.end;
    }
    return true;
}

/* This question takes a fast path in the kernel, which never looks at the pages themselves. */
static bool scan_unprotected(const Scan *scan, uint64_t start, uint64_t end)
{
    return scan_matches(scan, (ScanRequest){ .all_of = IS_WRITTEN }, start, end);
}

/* On one thread, since protecting a page interrupts every other that runs. */
static bool scan_private(const Scan *scan, const uint64_t *unprotected, bool rearm)
{
    ScanRequest request = { .flags = rearm ? SCAN_PROTECT_MATCHES : 0,
                            .inverted = IS_FILE | IS_ZERO_PAGE,
                            .all_of = IS_WRITTEN | IS_FILE | IS_ZERO_PAGE,
                            .any_of = IS_PRESENT | IS_SWAPPED };
    uint64_t start = 0;
    uint64_t stop = 0;
    FOR_EACH_RUN (first, end, unprotected, scan->tracker->pages, true) {
        if (first - stop >= CHEAP_GAP_PAGES) {
            if (!scan_matches(scan, request, start, stop))
                return false;
            start = first;
        }
        stop = end;
    }
    return scan_matches(scan, request, start, stop);
}

static bool scan_pagemap(const Scan *scan, uint64_t start, uint64_t end)
{
    const Tracker *tracker = scan->tracker;
    uint64_t origin = (uintptr_t)tracker->ram / RAM_PAGE_BYTES;
    for (uint64_t page = start; page < end; page += BATCH) {
        uint64_t entries[BATCH];
        uint64_t count = end - page < BATCH ? end - page : BATCH;
        if (!io_read_at(tracker->pagemap, entries, count * sizeof *entries,
                        (origin + page) * sizeof *entries))
            return false;
        for (uint64_t i = 0; i < count; i++)
            if (entries[i] & (ENTRY_PRESENT | ENTRY_SWAPPED) && !(entries[i] & ENTRY_FILE))
                bitmap_fill(scan->bitmap, page + i, 1, true);
    }
    return true;
}

static bool scan_section(const void *context, size_t number)
{
    const Scan *scan = context;
    uint64_t start = number * SECTION_PAGES;
    uint64_t pages = scan->tracker->pages;
    uint64_t end = pages - start < SECTION_PAGES ? pages : start + SECTION_PAGES;
    return (scan->tracker->userfault >= 0 ? scan_unprotected : scan_pagemap)(scan, start, end);
}

static bool scan_sections(const Scan *scan)
{
    size_t count = (scan->tracker->pages + SECTION_PAGES - 1) / SECTION_PAGES;
    return crew_perform(scan_section, scan, count, SECTIONS_PER_THREAD);
}

bool tracker_scan(const Tracker *tracker, bool rearm, uint64_t *bitmap)
{
    if (tracker->userfault < 0)
        return scan_sections(&(Scan){ tracker, bitmap });

    uint64_t *unprotected = calloc(1, bitmap_bytes(tracker->pages));
    bool scanned = unprotected && scan_sections(&(Scan){ tracker, unprotected }) &&
                   scan_private(&(Scan){ tracker, bitmap }, unprotected, rearm);
    free(unprotected);
    return scanned;
}

bool tracker_rearm(const Tracker *tracker, const uint64_t *candidates, uint64_t *bitmap)
{
    return tracker->userfault < 0 || scan_private(&(Scan){ tracker, bitmap }, candidates, true);
}

bool tracker_exact_works(void)
{
    char *page =
        mmap(NULL, RAM_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return false;

    Tracker tracker;
    bool works = tracker_open(&tracker, page, 1, true);
    for (int round = 0; works && round < 3; round++) {
        uint64_t written = 0;
        bool writes = round != 1;
        if (writes)
            *(volatile char *)page = 1;
        works = tracker_scan(&tracker, true, &written) && written == writes;
    }
    fd_close(&tracker.pagemap);
    fd_close(&tracker.userfault);
    munmap(page, RAM_PAGE_BYTES);
    return works;
}
