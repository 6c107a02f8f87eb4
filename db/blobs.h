/* What this host knows of the bucket's blobs. See migrations/. */
#pragma once

#include "db/db.h"

typedef struct {
    uint64_t ref;
    uint32_t position;
    uint32_t count;
} BlobSlots;

typedef struct {
    char *name;
    char *sha256;
    BlobSlots slots;
} BlobRow;

/* Both give BlobRows: those whose slots lie in one pack, and those of one blob. */
GPtrArray *db_blobs_in_pack(Db *db, const char *realm, uint32_t pack, GError **error);
GPtrArray *db_blob_slots(Db *db, const char *realm, const char *name, const char *sha256,
                         GError **error);

/* These only save work. So they wait for no sync, and do nothing while the disk is full. */
bool db_blob_note(Db *db, const char *realm, const char *name, const char *sha256,
                  const BlobSlots *slots, guint count, GError **error);
bool db_blob_forget(Db *db, const char *realm, const char *name, GError **error);

/* Drops the rows of packs that are gone. `packs` is a JSON array of those that are not. */
bool db_blobs_forget_packs(Db *db, const char *packs, GError **error);
