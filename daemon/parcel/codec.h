/* Compression and checksums for what leaves the host. Any thread may call in. */
#pragma once

#include "daemon/util/error.h"

#include <stdint.h>

char *sha256_hex(GBytes *bytes);

/* `before` bytes for the caller to fill in, and then one zstd frame. */
GByteArray *codec_compress(GBytes *plain, size_t before);
size_t codec_bound(size_t plain_size);

/* NULL unless it is one sound frame of at most `max_size` bytes. */
GBytes *codec_expand(const void *frame, size_t size, size_t max_size);
