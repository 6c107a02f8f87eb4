#include "api/download.h"

#include "daemon/util/io.h"

#define BLOCK_BYTES (128 * KIB)

static ssize_t read_block(void *data, uint64_t position, char *block, size_t size)
{
    const Source *source = data;
    g_autoptr(GError) error = NULL;

    gssize count = source->read(source->context, block, size, &error);
    error_log(&error, "a download was cut short");
    if (count < 0)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    return count ? count : MHD_CONTENT_READER_END_OF_STREAM;
}

static void source_free(void *data)
{
    g_autofree Source *source = data;
    source->free(source->context);
}

struct MHD_Response *text_response(const char *media_type, char *text)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, media_type);
    return response;
}

void download_start(Call *call, const char *media_type, Source source)
{
    call->response = MHD_create_response_from_callback(
        MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_block, g_memdup2(&source, sizeof source), source_free);
    MHD_add_response_header(call->response, MHD_HTTP_HEADER_CONTENT_TYPE, media_type);
}
