/* Trees, as guest/protocol.h has them, and archives, both in memory. The caller frees results. */
#pragma once

#include "daemon/archive/entries.h"
#include "tests/unit/support/harness.h"

#include <jansson.h>

/* The disk that import_all fills. */
#define DISK_BYTES (UINT64_C(4) * 1024 * 1024)

/* A file gets `text` as its contents, and a link as its target. */
void tree_add(GString *tree, uint32_t mode, const char *name, const char *text);

/* With long and odd names, links, holes and empty files. */
GString *random_tree(size_t max_file_bytes);

/* A line for each entry, however it is cut into chunks. Asserts that a guest can trust the tree. */
char *describe_tree(const GString *tree);

/* Gives NULL on failure. Stops once it has `max_bytes`. */
GString *export_all(const GString *tree, json_t *manifest, size_t max_bytes, GError **error);

/* Gives the description of the committed tree, or NULL on failure. `manifest` may be NULL. */
char *import_all(const GString *archive, json_t **manifest, GError **error);

/* Makes a few small changes. */
void mutate(GString *bytes);
