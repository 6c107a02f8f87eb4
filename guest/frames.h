/* Reads and writes the frames of protocol.h, on libc alone. Both ends use it. */
#pragma once

#include "guest/protocol.h"

#include <stdbool.h>
#include <stddef.h>

/* A queue of bytes. All zeros is an empty one. Running out of memory aborts. */
typedef struct {
    char *memory;
    size_t start;
    size_t size;
    size_t capacity;
} Buffer;

static inline char *buffer_data(const Buffer *buffer)
{
    return buffer->memory ? buffer->memory + buffer->start : NULL;
}

/* Room for `size` more bytes. Add what was used of it to `buffer->size`. */
char *buffer_reserve(Buffer *buffer, size_t size);
void buffer_append(Buffer *buffer, const void *data, size_t size);
void buffer_consume(Buffer *buffer, size_t size);
void buffer_clear(Buffer *buffer);

typedef struct {
    FrameType type;
    uint32_t stream;
    const char *payload;
    size_t size;
} Frame;

/* `size` is at most FRAME_MAX_PAYLOAD. */
void frame_append(Buffer *output, FrameType type, uint32_t stream, const void *payload,
                  size_t size);

/* As many frames as it takes. */
void frame_append_split(Buffer *output, FrameType type, uint32_t stream, const void *data,
                        size_t size);

/* Takes the next whole frame. Its payload lasts until `input` is next added to. */
bool frame_take(Buffer *input, Frame *frame);

/* Copies out a fixed-size message. Later versions may send more, never less. */
bool frame_unpack(const Frame *frame, void *message, size_t size);
