/* A directory of packs, and the checkpoints in them. Any thread may call in. */
#pragma once

#include "daemon/store/page.h"

#define STORE_ID_LENGTH 12

typedef struct Store Store;

/* Names a checkpoint for as long as it lives: the place of its manifest. */
typedef PageRef CheckpointId;

/* What ties a store to its database. */
typedef struct {
    char id[STORE_ID_LENGTH + 1];
    uint64_t generation;
    CheckpointId newest; /* the highest that a record names */
} StoreStamp;

bool store_exists(const char *directory);

/* Opens the store, or creates it. Refuses one that is foreign to `database`, or ahead of it.
 * Writers fail rather than leave less than `reserve` bytes free. */
Store *store_open(const char *directory, const StoreStamp *database, uint64_t reserve,
                  GError **error);
void store_close(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)

/* Call after each commit of the database, so that an older copy of it is noticed. */
void store_advance(Store *store, uint64_t generation);

bool store_check_room(Store *store, uint64_t bytes, GError **error);

/* Reads slots and checks them against their checksums. */
PageSource *store_source(Store *store);

/* A read-only descriptor of a pack, for another process. The caller closes it. */
int store_open_pack(Store *store, PackId id, GError **error);

/* Gives back the space of everything that neither `list_roots` names (a GArray of CheckpointId)
 * nor a Checkpoint object holds. Frees nothing unless it could read all that is alive. */
typedef GArray *(*StoreListRoots)(void *context, GError **error);
bool store_collect(Store *store, StoreListRoots list_roots, void *context, GError **error);

/* While a pin exists nothing is collected, so a record that is read after making one names a
 * checkpoint that can still be opened. */
typedef Store StorePin;
StorePin *store_pin(Store *store);
void store_unpin(StorePin *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StorePin, store_unpin)

/* Whether a collection may find something. Call store_note_garbage after dropping a root. */
bool store_has_garbage(Store *store);
void store_note_garbage(Store *store);
