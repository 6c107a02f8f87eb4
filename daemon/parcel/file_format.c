#include "daemon/parcel/file_format.h"

#include <isa-l/crc.h>

ChunkHeader chunk_header(guint number)
{
    return (ChunkHeader){ SKIPPABLE_FRAME, sizeof(ChunkHeader) - offsetof(ChunkHeader, magic),
                          FILE_MAGIC, FILE_VERSION, number };
}

GBytes *chunk_make(guint number, GBytes *plain)
{
    ChunkHeader header = chunk_header(number);
    GByteArray *chunk = codec_compress(plain, sizeof header);
    header.size = chunk->len - sizeof header;
    header.crc = crc32_gzip_refl(0, chunk->data + sizeof header, header.size);
    memcpy(chunk->data, &header, sizeof header);
    return g_byte_array_free_to_bytes(chunk);
}

GBytes *chunk_open(GBytes *chunk, size_t max_size)
{
    const ChunkHeader *header = g_bytes_get_data(chunk, NULL);
    const unsigned char *frame = (const unsigned char *)(header + 1);
    return crc32_gzip_refl(0, frame, header->size) == header->crc
               ? codec_expand(frame, header->size, max_size)
               : NULL;
}
