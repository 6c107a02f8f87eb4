/* Turns a .tar.gz into the tree that a guest unpacks, as it comes, in constant memory. No name in
 * the archive is ever used on the host. */
#pragma once

#include "daemon/util/bytes.h"

#include <jansson.h>
#include <stdint.h>

#define IMPORT_MAX_ENTRIES 2000000

typedef struct Import Import;

/* `tree` stays the caller's, and is written from another thread until import_finish or
 * import_free. The files may add up to `max_bytes`. */
Import *import_new(Sink tree, uint64_t max_bytes, GError **error);
void import_free(Import *import);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Import, import_free)

bool import_write(Import *import, const void *data, size_t size, GError **error);

/* Succeeds if the archive was whole and sound. The manifest, which may be NULL, is the import's. */
bool import_finish(Import *import, json_t **manifest, GError **error);

/* Has the commit first delete what the manifest lists. */
bool import_send_deletions(Import *import, GError **error);

/* Tells the guest to merge the tree in. */
bool import_commit(Import *import, GError **error);
