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
    Sha256 digest; /* of the frame */
} ChunkHeader;

static inline ChunkHeader chunk_header(guint number)
{
    return (ChunkHeader){ SKIPPABLE_FRAME, sizeof(ChunkHeader) - offsetof(ChunkHeader, magic),
                          FILE_MAGIC, FILE_VERSION, number };
}
