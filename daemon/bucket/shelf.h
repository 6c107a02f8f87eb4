/* One workspace's part of the bucket, whose objects are compressed and sealed with a key of its
 * own. Any thread may call in. An object is named by its folder and its name within that. */
#pragma once

#include "daemon/bucket/s3.h"

#include <jansson.h>
#include <stdint.h>

#define SHELF_RECORDS "snapshots"
#define SHELF_BLOBS "blobs"
#define SHELF_CLAIMS "claims"
#define SHELF_NOTICES "notices"

/* Small requests under way at once. */
#define REQUEST_DEPTH 16

typedef struct Shelf Shelf;

/* Checks the bucket's settings, if there are any. Before any thread starts. */
bool shelves_init(const Config *config, GError **error);

bool bucket_is_set(const Config *config, GError **error);

/* By the workspace's name, which unlike its id is the same on every host. */
Shelf *shelf_open(const Config *config, const char *workspace, Permit permit, GError **error);
void shelf_close(Shelf *shelf);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shelf, shelf_close)

/* Differs between workspaces and between keys, and gives neither away. */
const char *shelf_realm(const Shelf *shelf);

/* Of all objects so far. */
uint64_t shelf_bytes_put(Shelf *shelf);
uint64_t shelf_bytes_got(Shelf *shelf);

/* Gives the object's SHA-256. */
char *shelf_put(Shelf *shelf, const char *folder, const char *name, GBytes *contents,
                GError **error);
bool shelf_put_json(Shelf *shelf, const char *folder, const char *name, const json_t *json,
                    GError **error);

/* Errors name the object, and are ERROR_NOT_FOUND if it is missing or ERROR_UNREADABLE if it is
 * wrong. `sha256` may be NULL. */
GBytes *shelf_get(Shelf *shelf, const char *folder, const char *name, const char *sha256,
                  size_t max_size, GError **error);
json_t *shelf_get_json(Shelf *shelf, const char *folder, const char *name, GError **error);

bool shelf_has(Shelf *shelf, const char *folder, const char *name, bool *exists, GError **error);
bool shelf_delete(Shelf *shelf, const char *folder, const char *name, GError **error);

/* As s3_list, but only of objects that have a name of the kind that Cairn gives. */
GArray *shelf_list(Shelf *shelf, const char *folder, const char *after, guint limit,
                   GError **error);

/* The blobs whose names begin with `start`, each by the rest of its name. */
GArray *shelf_list_blobs(Shelf *shelf, const char *start, guint limit, GError **error);

bool shelf_name_is_valid(const char *name);
