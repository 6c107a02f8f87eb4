/* An S3-compatible bucket. Any thread may call in. A request that may pass is tried again.
 *
 * Keys are made only of letters, digits and _./-, and are small enough for a single PUT. */
#pragma once

#include "daemon/config.h"
#include "daemon/util/permit.h"

#define S3_PAGE_KEYS 1000

typedef struct S3 S3;

/* Before any thread starts. */
void s3_init(void);

/* Reads the credentials anew, since they may have been rotated. */
S3 *s3_open(const Config *config, Permit permit, GError **error);
void s3_close(S3 *s3);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(S3, s3_close)

/* These two fail with ERROR_NOT_FOUND if there is no such object. */
GBytes *s3_get(S3 *s3, const char *key, size_t max_size, GError **error);
bool s3_head(S3 *s3, const char *key, GError **error);

bool s3_put(S3 *s3, const char *key, GBytes *body, const char *sha256, GError **error);
bool s3_delete(S3 *s3, const char *key, GError **error);

typedef struct {
    char *name; /* the key, without the prefix */
    char *etag;
    gint64 modified; /* in microseconds since 1970 */
} S3Object;

typedef bool (*NameFilter)(const char *name);

/* Of the wanted objects after `after`, which may be NULL: the first `limit`, or with 0 all. */
GArray *s3_list(S3 *s3, const char *prefix, NameFilter is_wanted, const char *after, guint limit,
                GError **error);
