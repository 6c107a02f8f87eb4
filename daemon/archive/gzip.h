/* gzip, outside libarchive, which compresses slowly and does not check the CRC. */
#pragma once

#include "daemon/util/bytes.h"

/* Writes one member, whose header is checksummed too. */
typedef struct Gzip Gzip;

Gzip *gzip_new(void);
void gzip_free(Gzip *gzip);

/* Appends to `output`. A `size` of 0 ends the member. */
void gzip_compress(Gzip *gzip, const void *data, size_t size, GString *output);

/* Reads any number of members, padded or not. Browsers unzip downloads, so input that is not gzip
 * passes through. */
typedef struct Gunzip Gunzip;

/* `fd` stays the caller's. */
Gunzip *gunzip_new(int fd);
void gunzip_free(Gunzip *gunzip);

/* The next block, which lasts until the next call. All but the last are whole multiples of 4 KiB,
 * however the input was packed. Gives 0 only once all checksums have matched. */
gssize gunzip_read(Gunzip *gunzip, const void **block, GError **error);
