#include "daemon/vm/index.h"

#include "daemon/store/writer.h"
#include "daemon/util/io.h"

#define BATCH_PAGES 16

GBytes *index_make(Channel *channel, GError **error)
{
    Command command = { .program = PROGRAM_INDEX, .directory = "/" };
    g_autoptr(Transfer) transfer =
        transfer_new(channel_run(channel, &command, error), "listing the image's files");
    g_autoptr(GByteArray) index = g_byte_array_new();
    guint8 batch[BATCH_PAGES * PAGE_BYTES];

    for (gssize size;
         transfer && (size = transfer_read(transfer, batch, sizeof batch, error)) >= 0;) {
        if (!size)
            return g_byte_array_free_to_bytes(g_steal_pointer(&index));
        if (g_byte_array_append(index, batch, (guint)size)->len > MAX_INDEX_BYTES) {
            fail(error, ERROR_TOO_LARGE, "the image has too many files");
            break;
        }
    }
    return NULL;
}

Checkpoint *index_attach(Checkpoint *base, GBytes *index, GError **error)
{
    g_autoptr(CheckpointWriter) writer = writer_new(base->store, base, error);
    return writer && writer_put_bytes(writer, PART_INDEX, index, error)
               ? writer_finish(writer, base->manifest.machine, NULL, error)
               : NULL;
}

bool index_send(const Checkpoint *checkpoint, Transfer *transfer, GError **error)
{
    char batch[BATCH_PAGES * PAGE_BYTES];
    uint64_t size = checkpoint->manifest.parts[PART_INDEX].bytes;

    for (uint64_t at = 0; at < size; at += sizeof batch)
        if (!checkpoint_read(checkpoint, PART_INDEX, at / PAGE_BYTES, BATCH_PAGES, batch, error) ||
            !transfer_write(transfer, batch, MIN(size - at, sizeof batch), error))
            return false;
    return true;
}
