/* ISA-L compresses, for its speed. zlib decompresses, for its long record with hostile input. */
#include "daemon/archive/gzip.h"

#include "daemon/util/io.h"

#include <isa-l/igzip_lib.h>
#include <sys/socket.h>
#include <zlib.h>

#define BLOCK_BYTES (128 * KIB)
#define MAGIC "\x1f\x8b"
#define OS_UNIX 3
#define GZIP_WRAPPER 16

struct Gzip {
    struct isal_zstream stream;
    uint8_t workspace[ISAL_DEF_LVL3_EXTRA_LARGE];
    uint8_t block[BLOCK_BYTES];
};

Gzip *gzip_new(void)
{
    Gzip *gzip = g_new0(Gzip, 1);
    struct isal_zstream *stream = &gzip->stream;
    isal_deflate_init(stream);
    stream->level = ISAL_DEF_MAX_LEVEL;
    stream->level_buf = gzip->workspace;
    stream->level_buf_size = sizeof gzip->workspace;
    stream->gzip_flag = IGZIP_GZIP_NO_HDR;
    stream->next_out = gzip->block;
    stream->avail_out = sizeof gzip->block;
    isal_write_gzip_header(stream, &(struct isal_gzip_header){ .os = OS_UNIX, .hcrc = true });
    return gzip;
}

void gzip_free(Gzip *gzip)
{
    g_free(gzip);
}

void gzip_compress(Gzip *gzip, const void *data, size_t size, GString *output)
{
    struct isal_zstream *stream = &gzip->stream;
    stream->next_in = (uint8_t *)data;
    stream->avail_in = (uint32_t)size;
    stream->end_of_stream = size == 0;

    while (size ? stream->avail_in != 0 : stream->internal_state.state != ZSTATE_END) {
        if (isal_deflate(stream) != COMP_OK)
            g_error("ISA-L refuses its parameters");
        g_string_append_len(output, (char *)gzip->block, stream->next_out - gzip->block);
        stream->next_out = gzip->block;
        stream->avail_out = sizeof gzip->block;
    }
}

struct Gunzip {
    int fd;
    z_stream stream;
    enum {
        AT_START,
        IN_MEMBER,
        AFTER_MEMBER,
        IN_PLAIN_INPUT
    } state;
    uint8_t input[BLOCK_BYTES];
    uint8_t block[BLOCK_BYTES];
};

Gunzip *gunzip_new(int fd)
{
    Gunzip *gunzip = g_new0(Gunzip, 1);
    gunzip->fd = fd;
    if (inflateInit2(&gunzip->stream, GZIP_WRAPPER + MAX_WBITS) != Z_OK)
        g_error("zlib is out of memory");
    return gunzip;
}

void gunzip_free(Gunzip *gunzip)
{
    inflateEnd(&gunzip->stream);
    g_free(gunzip);
}

static bool refill(Gunzip *gunzip, GError **error)
{
    ssize_t size = recv(gunzip->fd, gunzip->input, sizeof gunzip->input, MSG_WAITALL);
    if (size < 0)
        return fail_errno(error, "cannot read the archive");

    gunzip->stream.next_in = gunzip->input;
    gunzip->stream.avail_in = (uInt)size;
    if (gunzip->state == AT_START)
        gunzip->state =
            size && memcmp(gunzip->input, MAGIC, strlen(MAGIC)) != 0 ? IN_PLAIN_INPUT : IN_MEMBER;
    return size || gunzip->state != IN_MEMBER ||
           fail(error, ERROR_INVALID_REQUEST, "the archive is cut short");
}

static bool expand(Gunzip *gunzip, GError **error)
{
    z_stream *stream = &gunzip->stream;
    for (; gunzip->state == AFTER_MEMBER && !*stream->next_in; stream->next_in++)
        if (--stream->avail_in == 0)
            return true;

    int result = inflate(stream, Z_NO_FLUSH);
    gunzip->state = result == Z_STREAM_END ? AFTER_MEMBER : IN_MEMBER;
    if (result == Z_STREAM_END)
        result = inflateReset(stream);
    return result == Z_OK || fail(error, ERROR_INVALID_REQUEST, "the archive is damaged: %s",
                                  stream->msg ? stream->msg : zError(result));
}

gssize gunzip_read(Gunzip *gunzip, const void **block, GError **error)
{
    z_stream *stream = &gunzip->stream;
    stream->next_out = gunzip->block;
    stream->avail_out = sizeof gunzip->block;

    while (stream->avail_out) {
        if (!stream->avail_in && !refill(gunzip, error))
            return -1;
        if (!stream->avail_in)
            break;
        if (gunzip->state == IN_PLAIN_INPUT) {
            gssize size = stream->avail_in;
            stream->avail_in = 0;
            *block = gunzip->input;
            return size;
        }
        if (!expand(gunzip, error))
            return -1;
    }
    *block = gunzip->block;
    return stream->next_out - gunzip->block;
}
