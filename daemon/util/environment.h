/* Environments, as KEY=VALUE entries. */
#pragma once

#include "daemon/util/error.h"

#include <jansson.h>

/* The guest's kernel takes no longer argument or variable. */
#define MAX_STRING_BYTES (128 * 1024 - 1U)
#define MAX_LIST_BYTES (256 * 1024U)

/* Takes `base` and gives it back with the entries of `overlay`, which may be NULL, laid over it.
 * Each key appears once, where it first did. */
GStrv environment_overlay(GStrv base, char *const *overlay);

/* Checks the form of the entries, and their sizes. An error gives the place and never the text,
 * which may be a secret. `entries` may be NULL. */
bool environment_check(char *const *entries, const char *field, GError **error);

/* The same for a session's, which several lists may have added to. */
bool environment_check_within(char *const *entries, size_t max_bytes, const char *field,
                              GError **error);

/* From an array of strings, unchecked. Whatever else is there becomes an empty entry. */
GStrv environment_from_json(const json_t *array);
json_t *environment_to_json(char *const *entries);
