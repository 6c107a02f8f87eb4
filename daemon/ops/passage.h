/* What files and the bucket have in common, for this folder's files. */
#pragma once

#include "daemon/bucket/blobs.h"
#include "daemon/ops/internal.h"
#include "daemon/ops/travel.h"
#include "daemon/parcel/layout.h"

/* A snapshot that is about to leave. It stays whole even if it is deleted meanwhile. */
typedef struct {
    Snapshot *snapshot;
    Snapshot *parent;
    Sandbox *sandbox;
    char *image;
    Checkpoint *checkpoint;
    Description description;
} Departure;

Departure *departure_open(Service *service, const Caller *caller, const char *id, GError **error);
void departure_free(Departure *departure);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Departure, departure_free)

/* The caller's shelf, for work on the snapshot that has that id there. */
Shelf *bucket_open_at(Service *service, const Caller *caller, const char *id, GError **error);

/* Notes that the pieces' slots hold the same pages as that blob. */
bool bucket_note_blob(Db *db, const Shelf *shelf, BlobName blob, const Piece *pieces, guint count,
                      GError **error);

bool arrival_check_options(const ArrivalOptions *options, GError **error);

/* Refuses what arrive would, while nothing has been fetched or changed. */
bool arrival_check(Service *service, const Caller *caller, const Description *description,
                   const ArrivalOptions *options, GError **error);

typedef struct {
    const Description *description;
    Checkpoint *checkpoint;
    uint64_t added_bytes;
    bool is_in_bucket;
} Cargo;

Arrival *arrive(Service *service, const Caller *caller, const Cargo *cargo,
                const ArrivalOptions *options, GError **error);
