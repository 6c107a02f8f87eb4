/* A file is chunks: the description, the layout, and each blob. A chunk is a header, which zstd
 * skips, and one zstd frame. */
#pragma once

#include "daemon/parcel/codec.h"

#define FILE_VERSION 1
#define SKIPPABLE_FRAME 0x184d2a5c
#define FILE_MAGIC "CAIRNSNP"

enum {
    CHUNK_DESCRIPTION,
    CHUNK_LAYOUT,
    CHUNK_FIRST_BLOB
};

typedef struct {
    uint32_t skippable;
    uint32_t rest_of_header;
    char magic[8];
    uint32_t version;
    uint32_t number;
    uint32_t size; /* of the frame */
    uint32_t crc;  /* of the frame, which has a checksum of its contents too */
} ChunkHeader;

/* Without its size and CRC. */
ChunkHeader chunk_header(guint number);

GBytes *chunk_make(guint number, GBytes *plain);

/* NULL if it is damaged, or holds more than `max_size` bytes. */
GBytes *chunk_open(GBytes *chunk, size_t max_size);
