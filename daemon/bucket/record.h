/* A snapshot's record in the bucket. It is written last, so the snapshot is there if it is. */
#pragma once

#include "daemon/bucket/blobs.h"
#include "daemon/parcel/description.h"

#define NOT_IN_BUCKET "no such snapshot in the bucket"

typedef struct {
    Description *description;
    BlobName *blobs; /* as many as the description says, and then the layout */
    uint64_t sent_bytes;
} Record;

void record_free(Record *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Record, record_free)

/* Fails with ERROR_NOT_FOUND if there is none. */
Record *record_get(Shelf *shelf, const char *id, GError **error);

/* Without the environment, for long lists. The record can then only be freed. */
Description *record_take_summary(Record *record);

/* As blobs_check, of a record and all that it names. One that cannot be read is a failure. */
bool record_is_whole(Shelf *shelf, const char *id, bool verifies, bool *is_whole, GError **error);

/* `blobs` is an array of [name, SHA-256], the layout's last. Adds to `description`. */
bool record_put(Shelf *shelf, const char *id, json_t *description, json_t *blobs, GError **error);
