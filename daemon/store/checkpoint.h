/* An immutable record of a whole machine: a few maps, and a manifest page that names them. */
#pragma once

#include "daemon/store/store.h"

typedef enum {
    PART_RAM,
    PART_DISK,
    PART_DEVICES,
    PART_KERNEL,
    PART_INITRD,
    PART_INDEX,
    PART_COUNT,
} Part;

/* A disk server holds all of a disk's packs open, and is given them in one message. */
#define MAX_DISK_PACKS 240

#define MANIFEST_MAGIC "CAIRNCKP"
#define MANIFEST_VERSION 1

/* Those past PART_COUNT are empty, so a new part needs no new layout. */
#define MANIFEST_PARTS 8

typedef struct {
    uint64_t slots; /* that the disk's map uses, its nodes included */
    PackId pack;
} __attribute__((packed)) PackUse;

typedef struct {
    char magic[8];
    uint32_t version;
    uint32_t n_disk_packs;
    struct {
        PageRef root;
        uint64_t bytes;
    } parts[MANIFEST_PARTS];
    char machine[1024]; /* a description that the store does not read */
    PackUse disk_packs[MAX_DISK_PACKS];
} Manifest;

bool manifest_read(Store *store, CheckpointId id, Manifest *manifest, GError **error);

/* While this object exists, collection keeps the checkpoint. Read-only. */
typedef struct {
    Store *store;
    CheckpointId id;
    Manifest manifest;
} Checkpoint;

/* The caller must know that something else keeps `id` alive during the call. */
Checkpoint *checkpoint_open(Store *store, CheckpointId id, GError **error);
Checkpoint *checkpoint_ref(Checkpoint *checkpoint);
void checkpoint_release(Checkpoint *checkpoint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Checkpoint, checkpoint_release)

/* Checks every page against its checksum. Skips those checked or written since start-up, unless a
 * read from their pack has failed since. */
bool checkpoint_verify(const Checkpoint *checkpoint, GError **error);

bool checkpoint_read(const Checkpoint *checkpoint, Part part, uint64_t page, uint64_t count,
                     void *pages, GError **error);
GBytes *checkpoint_read_all(const Checkpoint *checkpoint, Part part, GError **error);
