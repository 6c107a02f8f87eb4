#include "tests/fuzz/support/tar.h"

#include "daemon/archive/gzip.h"

#define RECORD_BYTES 512
#define CHECKSUM_AT 148
#define CHECKSUM_BYTES 8
#define MAGIC_AT 257

static void mend_checksum(char *header)
{
    memset(header + CHECKSUM_AT, ' ', CHECKSUM_BYTES);
    unsigned sum = 0;
    for (size_t i = 0; i < RECORD_BYTES; i++)
        sum += (uint8_t)header[i];
    g_snprintf(header + CHECKSUM_AT, CHECKSUM_BYTES - 1, "%06o", sum);
}

GString *input_tar(Input input)
{
    uint8_t wishes = input_byte(&input);
    g_autoptr(GString) tar = input_string(input);
    for (size_t at = 0; wishes & 1 && at + RECORD_BYTES <= tar->len; at += RECORD_BYTES)
        if (memcmp(tar->str + at + MAGIC_AT, "ustar", strlen("ustar")) == 0)
            mend_checksum(tar->str + at);
    if (!(wishes & 2) || !tar->len)
        return g_steal_pointer(&tar);

    GString *packed = g_string_new(NULL);
    Gzip *gzip = gzip_new();
    gzip_compress(gzip, tar->str, tar->len, packed);
    gzip_compress(gzip, NULL, 0, packed);
    gzip_free(gzip);
    return packed;
}
