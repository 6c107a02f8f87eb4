/* Whole snapshots, RAM included, on their way to and from other hosts. Any thread may call in. */
#pragma once

#include "daemon/ops/ops.h"
#include "daemon/parcel/description.h"

bool snapshot_save_full(Service *service, const Caller *caller, const char *id, Source *file,
                        GError **error);

/* As qcow2, with the writes that the guest still had in its cache. */
bool snapshot_save_disk(Service *service, const Caller *caller, const char *id, Source *image,
                        GError **error);

typedef struct {
    const char *sandbox_id; /* to add the snapshot to; with none, a sandbox is made for it */
    const char *name;       /* of that new sandbox */
    bool starts;
    bool cold; /* boots only its disk, and so keeps no snapshot */
} ArrivalOptions;

typedef struct {
    Sandbox *sandbox;
    Snapshot *snapshot; /* NULL if cold */
    uint64_t received_bytes;
} Arrival;

void arrival_free(Arrival *arrival);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arrival, arrival_free)

/* Takes in a file from snapshot_save_full. `caller` and the options' texts must outlast it. */
typedef struct Loading Loading;
Loading *loading_start(Service *service, const Caller *caller, ArrivalOptions options,
                       GError **error);
bool loading_write(Loading *loading, const void *data, size_t size, GError **error);
Arrival *loading_finish(Loading *loading, GError **error);
void loading_free(Loading *loading);

/* With `verifies`, it fetches the blobs that it would rely on, and replaces damaged ones too. */
bool snapshot_push(Service *service, const Caller *caller, const char *id, bool verifies,
                   uint64_t *sent_bytes, GError **error);

/* These take ids in the bucket. */
Arrival *bucket_pull(Service *service, const Caller *caller, const char *id, ArrivalOptions options,
                     GError **error);
bool bucket_remove(Service *service, const Caller *caller, const char *id, GError **error);

typedef struct {
    char *id;
    Description *description; /* NULL if its record cannot be read */
    uint64_t sent_bytes;
    char *problem;
} BucketEntry;

/* The first `limit`, or with 0 all, whose ids follow `after`, which may be NULL. */
GPtrArray *bucket_list(Service *service, const Caller *caller, const char *after, guint limit,
                       GError **error);

/* Orders BucketEntries from the oldest, for g_ptr_array_sort. */
gint bucket_entry_compare(gconstpointer a, gconstpointer b);

typedef struct {
    GPtrArray *entries;     /* those that were wanted; each that has no `problem` was pulled */
    GPtrArray *sandbox_ids; /* that were made or added to */
    uint64_t received_bytes;
} Salvage;

void salvage_free(Salvage *salvage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Salvage, salvage_free)

/* Pulls the snapshots that the workspace lacks here, into a stopped sandbox for each that they were
 * taken of. With a `region`, only those that such a host pushed. */
Salvage *bucket_recover(Service *service, const Caller *caller, const char *region, GError **error);
