#include "api/download.h"

#include "daemon/util/io.h"

#define BLOCK_BYTES (128 * KIB)

typedef struct {
    const Download *download;
    void *source;
} Reader;

static ssize_t read_block(void *data, uint64_t position, char *block, size_t size)
{
    const Reader *reader = data;
    g_autoptr(GError) error = NULL;

    gssize count = reader->download->read(reader->source, block, size, &error);
    error_log(&error, "a download was cut short");
    if (count < 0)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    return count ? count : MHD_CONTENT_READER_END_OF_STREAM;
}

static void reader_free(void *data)
{
    g_autofree Reader *reader = data;
    reader->download->free(reader->source);
}

void download_start(Call *call, const Download *download, void *source)
{
    Reader *reader = g_memdup2(&(Reader){ download, source }, sizeof(Reader));
    call->response = MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_block,
                                                       reader, reader_free);
    MHD_add_response_header(call->response, MHD_HTTP_HEADER_CONTENT_TYPE, download->media_type);
}
