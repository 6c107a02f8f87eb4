#pragma once

#include <stdbool.h>
#include <stddef.h>

void random_fill(void *data, size_t size);

/* `prefix` and `length` random characters of [a-z2-7]. */
char *random_name(const char *prefix, size_t length);

/* A public id, such as "snp_" and 16 characters. */
char *id_new(const char *prefix);
bool id_is_valid(const char *id, const char *prefix);
