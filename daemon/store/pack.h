/* A pack is a file of raw pages in dense slots, then a checksum for each slot, padded so that a
 * footer ends the last page. A live slot never moves or changes; a dead one becomes a hole. */
#pragma once

#include "daemon/store/internal.h"

#include <inttypes.h>
#include <xxhash.h>

#define PACK_MAGIC "CAIRNPAK"
#define PACK_VERSION 1

typedef XXH128_hash_t Checksum;
#define CHECKSUMS_PER_PAGE (PAGE_BYTES / sizeof(Checksum))

typedef struct {
    char magic[8];
    uint32_t version;
    PackId id;
    uint64_t slots;
} PackFooter;

typedef struct {
    Store *store;
    PackId id;
    uint64_t slots;
    int fd;
} Pack;

#define fail_damaged(error, id, why, ...) \
    fail(error, ERROR_DAMAGED, "pack %08" PRIx32 " is damaged: " why, id __VA_OPT__(, ) __VA_ARGS__)

Checksum page_checksum(const Store *store, const void *page);

/* The pages that checksums and footer take up. */
uint64_t pack_trailer_pages(uint64_t slots);

/* Every pack file, finished or not, as a GArray of PackId. */
GArray *pack_list(Store *store, GError **error);

/* Needs the store's lock. */
void pack_list_drop_unfinished(Store *store, GArray *packs);

Pack *pack_open(Store *store, PackId id, GError **error);
void pack_unref(Pack *pack);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pack, pack_unref)

/* Reads any of the file's bytes, unchecked. */
bool pack_read_at(const Pack *pack, void *data, size_t size, uint64_t offset, GError **error);
bool pack_read(Pack *pack, uint64_t slot, size_t count, void *pages, GError **error);
bool pack_read_checksums(Pack *pack, uint64_t slot, size_t count, Checksum *checksums,
                         GError **error);
