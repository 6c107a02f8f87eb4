/* The listings that answer the requests of the same names. Failures set errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool listing_resolve(const char *path);
bool listing_find(const char *path);
bool listing_list(uint32_t directory, bool skips_shared);
