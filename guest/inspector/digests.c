#include "guest/inspector/digests.h"

#include "daemon/util/io.h"
#include "guest/inspector/attributes.h"
#include "guest/inspector/survey.h"
#include "guest/inspector/volume.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <xxhash.h>

#define BATCH_BYTES (256 * KIB)

static uint64_t key;

void digests_seed(uint64_t seed)
{
    key = seed;
}

static bool add_span(const Span *span, void *context)
{
    uint64_t *layout = context;
    uint64_t place[] = { span->block, span->count, span->position, span->kind };
    *layout = XXH64(place, sizeof place, *layout);
    return true;
}

bool digest_traits(uint32_t inode, Traits *traits)
{
    static Attributes attributes;
    Inode read;
    attributes.size = 0;
    traits->layout = key;
    if (!volume_read_inode(inode, &read) || !volume_visit_spans(&read, add_span, &traits->layout) ||
        (volume_may_have_attributes(&read) && !attributes_read(inode, &attributes)))
        return false;

    traits->attributes_size = attributes.size;
    traits->attributes = attributes.size ? XXH64(attributes.data, attributes.size, key) : 0;
    return true;
}

typedef struct {
    int fd;
    uint64_t size;
    bool only_surveyed;
    Digest digest;
} Reading;

static void add_block(Digest *digest, uint64_t offset, const char *data, size_t size)
{
    if (!data[0] && memcmp(data, data + 1, size - 1) == 0)
        return;
    XXH128_hash_t hash = XXH3_128bits_withSeed(data, size, key);
    uint64_t chain[] = { digest->low, digest->high, offset, hash.low64, hash.high64 };
    hash = XXH3_128bits_withSeed(chain, sizeof chain, key);
    *digest = (Digest){ hash.low64, hash.high64 };
}

static bool add_blocks(Reading *reading, uint64_t position, uint64_t count)
{
    static char data[BATCH_BYTES];
    uint64_t end = MIN((position + count) * BLOCK_BYTES, reading->size);

    for (uint64_t at = position * BLOCK_BYTES; at < end; at += sizeof data) {
        size_t size = MIN(end - at, sizeof data);
        if (!io_read_at(reading->fd, data, size, at))
            return false;
        for (size_t i = 0; i < size; i += BLOCK_BYTES)
            add_block(&reading->digest, at + i, data + i, MIN(size - i, BLOCK_BYTES));
    }
    return true;
}

static bool read_span(const Span *span, void *context)
{
    Reading *reading = context;
    uint64_t end = span->block + span->count;

    for (BlockRun run = { .end = span->block }; span->kind == SPAN_DATA && run.end < end;) {
        run = reading->only_surveyed ? survey_overlap(run.end, end) : (BlockRun){ run.end, end };
        if (!add_blocks(reading, span->position + run.first - span->block, run.end - run.first))
            return false;
    }
    return true;
}

bool digest_contents(uint32_t inode, bool only_surveyed, Digest *digest)
{
    Inode read;
    auto_fd int fd = volume_open_inode(inode, O_RDONLY);
    if (fd < 0 || !volume_read_inode(inode, &read))
        return false;

    Reading reading = { fd, EXT2_I_SIZE(&read.raw), only_surveyed, { 0, 0 } };
    bool added = volume_visit_spans(&read, read_span, &reading);
    *digest = reading.digest;
    return added;
}
