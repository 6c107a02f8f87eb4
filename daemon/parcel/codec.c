#include "daemon/parcel/codec.h"

#include <gnutls/crypto.h>
#include <zstd.h>

/* The default of 3 takes half as long again, to save a few percent. */
#define LEVEL 1

/* GLib's SHA-256 does not use the processor's instructions for it, and takes many times as long. */
char *sha256_hex(GBytes *bytes)
{
    uint8_t digest[32];
    gnutls_hash_fast(GNUTLS_DIG_SHA256, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
                     digest);
    gnutls_datum_t raw = { digest, sizeof digest };
    size_t size = 2 * sizeof digest + 1;
    char *text = g_malloc(size);
    gnutls_hex_encode(&raw, text, &size);
    return text;
}

size_t codec_bound(size_t plain_size)
{
    return ZSTD_compressBound(plain_size);
}

GByteArray *codec_compress(GBytes *plain, size_t before)
{
    size_t room = codec_bound(g_bytes_get_size(plain));
    guint8 *bytes = g_malloc(before + room);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(context, bytes + before, room, g_bytes_get_data(plain, NULL),
                                 g_bytes_get_size(plain));
    ZSTD_freeCCtx(context);
    if (ZSTD_isError(size))
        g_error("cannot compress: %s", ZSTD_getErrorName(size));
    return g_byte_array_new_take(bytes, before + size);
}

GBytes *codec_expand(const void *frame, size_t size, size_t max_size)
{
    unsigned long long declared = ZSTD_getFrameContentSize(frame, size);
    if (declared > max_size)
        return NULL;

    g_autofree void *plain = g_malloc(declared);
    return ZSTD_decompress(plain, declared, frame, size) == declared
               ? g_bytes_new_take(g_steal_pointer(&plain), declared)
               : NULL;
}
