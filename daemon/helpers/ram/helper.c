/* Preloaded into QEMU. Makes the guest's RAM a private mapping, and serves protocol.h for it.
 * It holds no policy, and trusts the daemon. */
#include "daemon/helpers/confine.h"
#include "daemon/helpers/ram/crew.h"
#include "daemon/helpers/ram/lend.h"
#include "daemon/helpers/ram/protocol.h"
#include "daemon/helpers/ram/tracker.h"
#include "daemon/helpers/serve.h"
#include "daemon/util/bitmap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PRIVATE_RAM (MAP_PRIVATE | MAP_NORESERVE)
#define COPIES_PER_THREAD 16

static struct {
    Tracker tracker;
    uint64_t base;
    bool placing;
    bool remapped;     /* since the tracker last watched all of RAM */
    uint64_t *written; /* since the base, as far as scans have seen, or copied over */
    uint64_t *scanned;
    uint64_t *edges; /* pages at which a mapping starts */
} ram;

static void *real_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}

static bool scan(bool rearm)
{
    memset(ram.scanned, 0, bitmap_bytes(ram.tracker.pages));
    bool scanned = tracker_scan(&ram.tracker, rearm, ram.scanned);
    bitmap_merge(ram.written, ram.scanned, ram.tracker.pages);
    if (!scanned)
        ram.base = 0; /* it may have rearmed pages without reporting them */
    return scanned;
}

static bool send_pages(const Request *request)
{
    return serve_reply(request, true, NULL, 0) &&
           lend_pages(request->socket, ram.tracker.ram, request->body, ram.tracker.pages);
}

/* Where the pack beneath cannot be read, memset alone would end QEMU. */
static bool clear(char *address, size_t size)
{
    return madvise(address, size, MADV_POPULATE_WRITE) == 0 && memset(address, 0, size);
}

static bool place_one(const RamPlacement *placement, int pack)
{
    char *address = ram.tracker.ram + placement->page * RAM_PAGE_BYTES;
    size_t size = placement->count * RAM_PAGE_BYTES;
    uint64_t offset = placement->slot * RAM_PAGE_BYTES;
    if (!placement->mapped)
        return pack < 0 ? clear(address, size) : io_read_at(pack, address, size, offset);

    bitmap_fill(ram.edges, placement->page, placement->count, false);
    bitmap_fill(ram.edges, placement->page, 1, true);
    bitmap_fill(ram.edges, (uint64_t)placement->page + placement->count, 1, true);
    return real_mmap(address, size, PROT_READ | PROT_WRITE,
                     PRIVATE_RAM | MAP_FIXED | (pack < 0 ? MAP_ANONYMOUS : 0), pack,
                     (off_t)offset) != MAP_FAILED;
}

typedef struct {
    const RamPlacement *placements;
    int pack;
} Copies;

static bool copy_one(const void *context, size_t number)
{
    const Copies *copies = context;
    const RamPlacement *placement = &copies->placements[number];
    return placement->mapped || place_one(placement, copies->pack);
}

static bool place(const RamPlacement *placements, size_t count, int pack)
{
    ram.base = 0;
    ram.placing = true;
    /* On a cold cache, let the disk work on all the copies at once. */
    for (size_t i = 0; pack >= 0 && i < count; i++)
        if (!placements[i].mapped)
            posix_fadvise(pack, (off_t)(placements[i].slot * RAM_PAGE_BYTES),
                          (off_t)(placements[i].count * RAM_PAGE_BYTES), POSIX_FADV_WILLNEED);
    for (size_t i = 0; i < count; i++) {
        const RamPlacement *placement = &placements[i];
        bitmap_fill(ram.written, placement->page, placement->count, !placement->mapped);
        ram.remapped |= placement->mapped;
        if (placement->mapped && !place_one(placement, pack))
            return false;
    }
    return crew_perform(copy_one, &(Copies){ placements, pack }, count, COPIES_PER_THREAD);
}

static bool set_base(uint64_t base)
{
    if ((ram.remapped && !tracker_watch(&ram.tracker)) ||
        (ram.placing && !tracker_rearm(&ram.tracker, ram.written, ram.scanned)))
        return false;
    memset(ram.written, 0, bitmap_bytes(ram.tracker.pages));
    ram.placing = ram.remapped = false;
    ram.base = base;
    return true;
}

static bool handle(Request *request)
{
    uint64_t pages = ram.tracker.pages;
    uint64_t argument = request->call.argument;
    switch (request->call.operation) {
    case RAM_STATUS: {
        RamStatus status = { ram.base, bitmap_count(ram.edges, pages), ram.tracker.userfault >= 0 };
        return serve_reply(request, true, &status, sizeof status);
    }
    case RAM_SCAN:
        return serve_reply(request, scan(argument != RAM_SCAN_BEFORE_PLACING),
                           argument == RAM_SCAN_SINCE_SCAN ? ram.scanned : ram.written,
                           bitmap_bytes(pages));
    case RAM_READ:
        return send_pages(request);
    case RAM_PLACE:
        return serve_reply(request,
                           place(request->body, request->call.size / sizeof(RamPlacement),
                                 request->n_fds ? request->fds[0] : -1),
                           NULL, 0);
    case RAM_SET_BASE:
        return serve_reply(request, set_base(argument), NULL, 0);
    default:
        errno = ENOSYS;
        return serve_reply(request, false, NULL, 0);
    }
}

static void *take_over(void *address, size_t size, int protection, int flags)
{
    const char *exact = getenv(RAM_ENV_EXACT);
    uint64_t pages = size / RAM_PAGE_BYTES;
    void *mapping = real_mmap(address, size, protection,
                              PRIVATE_RAM | MAP_ANONYMOUS | (flags & MAP_FIXED), -1, 0);
    ram.written = calloc(1, bitmap_bytes(pages));
    ram.scanned = calloc(1, bitmap_bytes(pages));
    ram.edges = calloc(1, bitmap_bytes(pages + 1));
    if (mapping == MAP_FAILED || !ram.written || !ram.scanned || !ram.edges ||
        !tracker_open(&ram.tracker, mapping, pages, exact && strcmp(exact, "1") == 0) ||
        !serve_start(getenv(RAM_ENV_SOCKET), RAM_PROTOCOL_VERSION, handle)) {
        perror("cairn: cannot track the guest's RAM");
        _exit(EXIT_FAILURE);
    }
    return mapping;
}

/* Before QEMU has any thread. A guest that takes it over must not gain the host's network. */
__attribute__((constructor)) static void confine(void)
{
    /* libvirt leaves new sockets open to QEMU's group, which under KVM all sandboxes share. */
    umask(077);
    if (!confine_to_unix_sockets()) {
        perror("cairn: cannot keep QEMU off the network");
        _exit(EXIT_FAILURE);
    }
}

/* QEMU is built with 64-bit offsets, so this is the name that it calls.
 * NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) void *mmap64(void *address, size_t size, int protection,
                                                    int flags, int fd, off_t offset)
{
    const char *bytes = flags & MAP_SHARED && fd >= 0 ? getenv(RAM_ENV_BYTES) : NULL;
    if (bytes && !ram.tracker.ram && size == strtoull(bytes, NULL, 10))
        return take_over(address, size, protection, flags);
    return real_mmap(address, size, protection, flags, fd, offset);
}
