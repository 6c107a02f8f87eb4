/* JSON from strangers. Bytes alone are no bound on memory: a parsed value can take 80 times the
 * room of its text. */
#pragma once

#include "daemon/util/error.h"

#include <jansson.h>

/* Room for the longest lists of arguments and variables. */
#define JSON_MAX_VALUES 250000

/* Without parsing. An empty array or object counts as if it had one. */
size_t json_count_values(const char *text, size_t size);

/* An error's message lacks its subject, as in "is not JSON". */
json_t *json_from_bytes(GBytes *bytes, size_t max_values, GError **error);
GBytes *json_to_bytes(const json_t *json);
