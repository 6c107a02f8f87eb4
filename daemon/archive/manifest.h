/* The manifest of a portable archive, and what else we know of Lifo, whose format it is. */
#pragma once

#include "daemon/util/error.h"

#include <jansson.h>
#include <stdint.h>

#define MANIFEST_NAME "lifo-snapshot.json"
#define MANIFEST_MAX_BYTES (UINT32_C(8) * 1024 * 1024)
#define MANIFEST_MAX_VALUES 100000

json_t *manifest_new(const char *directory, char *const *environment, const char *image);

/* Before it is parsed. */
bool manifest_check_size(const char *text, size_t size, GError **error);

/* NULL unless the text is a JSON object. */
json_t *manifest_parse(const char *text, size_t size);

/* The rest take NULL for no manifest. */
bool manifest_is_ours(const json_t *manifest);

/* NULL unless it is an absolute path. */
const char *manifest_directory(const json_t *manifest);

/* As KEY=VALUE, less what describes only Lifo's own layout. */
GStrv manifest_environment(json_t *manifest, GError **error);

/* Whether a file, of which `start` is the beginning, is one of Lifo's own that would harm a VM. */
bool lifo_owns_file(const char *path, const void *start, size_t size);
