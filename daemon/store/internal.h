/* Shared by the store's own files. */
#pragma once

#include "daemon/store/slots.h"
#include "daemon/store/store.h"

typedef struct {
    char magic[8];
    uint32_t version;
    PackId next_pack;
    uint64_t generation;
    char id[16];
    uint8_t secret[192];
} StoreHeader;

struct Store {
    PageSource source;
    char *directory;
    char *packs_directory;
    uint64_t reserve;
    int header_fd;
    GThreadPool *warmer;
    gint garbage;

    GMutex header_lock;
    StoreHeader header;

    GMutex lock;
    GHashTable *open_packs; /* PackId -> Pack, a bounded cache */
    GHashTable *unfinished; /* the PackIds of checkpoints being written */
    GHashTable *held;       /* the Checkpoint objects that exist */
    GHashTable *suspects; /* the PackIds in which a read has met damage, until they are scrubbed */
    GHashTable *scrubbed; /* those in which a slot that is not verified is known to be bad */
    SlotSet *verified_data;
    SlotSet *verified_nodes; /* each with all that lies beneath it */

    GMutex collection_lock;
    guint pins;
    GHashTable *swept; /* PackId -> live slots at the last sweep */
};

/* Its pages are checked again before their next use. */
void store_distrust_pack(Store *store, PackId id);

/* Fails if a scrub has found one of these slots bad, of which the page cache may not know. */
bool store_check_slots(Store *store, PageRef first, uint64_t count, GError **error);

char *store_header_path(const char *directory);
char *store_pack_path(const Store *store, PackId id);

/* Collection leaves the pack alone until store_finish_pack. Gives 0 on failure. */
PackId store_begin_pack(Store *store, GError **error);
void store_finish_pack(Store *store, PackId id);

/* Brings a pack into the page cache, in the background. */
void store_warm_pack(Store *store, PackId id);
