/* The two ends of a stream of bytes, for layers that must not know each other. */
#pragma once

#include "daemon/util/error.h"
#include <stdint.h>

typedef struct {
    void *context; /* NULL if there is none */
    /* Gives 0 at the end and -1 on failure. */
    gssize (*read)(void *context, void *data, size_t size, GError **error);
    GDestroyNotify free;
} Source;

typedef struct {
    void *context;
    bool (*write)(void *context, const void *data, size_t size, GError **error);
    GDestroyNotify free;
} Sink;

typedef struct {
    uint64_t offset;
    uint64_t size;
} ByteRange;

/* Takes files one after another, each in order. A file is zeros outside its `ranges`. */
typedef struct FileSink FileSink;
struct FileSink {
    bool (*begin)(FileSink *sink, const char *name, const ByteRange *ranges, size_t count,
                  GError **error);
    bool (*write)(FileSink *sink, uint64_t offset, const void *data, size_t size, GError **error);
};

/* Moves the first bytes of `queue` to `data`, and gives how many. */
static inline gssize bytes_take(GString *queue, void *data, size_t size)
{
    size = MIN(size, queue->len);
    memcpy(data, queue->str, size);
    g_string_erase(queue, 0, (gssize)size);
    return (gssize)size;
}
