/* Blobs are named after the push that made them, and never change. */
#pragma once

#include "daemon/bucket/shelf.h"

typedef struct {
    const char *name;
    const char *sha256;
} BlobName;

char *blob_name_new(const char *maker, guint number);
char *blob_maker(const char *name);

/* Gives for each whether it exists; with `verifies`, which fetches it, also whether it is intact.
 * The bucket is asked anew on each call. */
bool *blobs_check(Shelf *shelf, const BlobName *blobs, guint count, bool verifies, GError **error);
