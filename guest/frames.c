#include "guest/frames.h"

#include <stdlib.h>
#include <string.h>

char *buffer_reserve(Buffer *buffer, size_t size)
{
    if (!buffer->memory || buffer->start + buffer->size + size > buffer->capacity) {
        if (buffer->memory)
            memmove(buffer->memory, buffer->memory + buffer->start, buffer->size);
        buffer->start = 0;
        if (!buffer->memory || 2 * (buffer->size + size) > buffer->capacity) {
            buffer->capacity = 2 * (buffer->size + size) + 1;
            char *grown = realloc(buffer->memory, buffer->capacity);
            if (!grown)
                abort();
            buffer->memory = grown;
        }
    }
    return buffer->memory + buffer->start + buffer->size;
}

void buffer_append(Buffer *buffer, const void *data, size_t size)
{
    if (size)
        memcpy(buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

void buffer_consume(Buffer *buffer, size_t size)
{
    buffer->size -= size;
    buffer->start = buffer->size ? buffer->start + size : 0;
}

void buffer_clear(Buffer *buffer)
{
    free(buffer->memory);
    *buffer = (Buffer){ 0 };
}

void frame_append(Buffer *output, FrameType type, uint32_t stream, const void *payload, size_t size)
{
    if (type == FRAME_SYNC || type == FRAME_READY || type == FRAME_HELLO) {
        memset(buffer_reserve(output, FRAME_MAX_BYTES), 0, FRAME_MAX_BYTES);
        output->size += FRAME_MAX_BYTES;
    }
    FrameHeader header = { FRAME_START, (uint8_t)type, (uint16_t)size, stream };
    buffer_append(output, &header, sizeof header);
    buffer_append(output, payload, size);
    buffer_append(output, &(uint8_t){ FRAME_END }, 1);
}

void frame_append_split(Buffer *output, FrameType type, uint32_t stream, const void *data,
                        size_t size)
{
    for (size_t done = 0; done < size; done += FRAME_MAX_PAYLOAD)
        frame_append(output, type, stream, (const char *)data + done,
                     size - done < FRAME_MAX_PAYLOAD ? size - done : FRAME_MAX_PAYLOAD);
}

bool frame_take(Buffer *input, Frame *frame)
{
    while (input->size) {
        const char *start = memchr(buffer_data(input), FRAME_START, input->size);
        buffer_consume(input, start ? (size_t)(start - buffer_data(input)) : input->size);

        FrameHeader header;
        if (!start || input->size < sizeof header)
            return false;
        memcpy(&header, start, sizeof header);
        if (header.size > FRAME_MAX_PAYLOAD) {
            buffer_consume(input, 1);
            continue;
        }

        size_t total = sizeof header + header.size + 1;
        if (input->size < total)
            return false;
        buffer_consume(input, total);
        if (start[total - 1] == FRAME_END) {
            *frame = (Frame){ header.type, header.stream, start + sizeof header, header.size };
            return true;
        }
    }
    return false;
}

bool frame_unpack(const Frame *frame, void *message, size_t size)
{
    if (frame->size >= size)
        memcpy(message, frame->payload, size);
    return frame->size >= size;
}
