#include "daemon/image/disk.h"

#include "daemon/util/io.h"

#include <errno.h>
#include <unistd.h>

#define BATCH_PAGES 256

bool image_disk_put(CheckpointWriter *writer, int fd, const Permit *permit, GError **error)
{
    uint64_t size = (uint64_t)lseek(fd, 0, SEEK_END);
    writer_set_size(writer, PART_DISK, size);
    g_autofree char *batch = g_malloc(BATCH_PAGES * PAGE_BYTES);
    for (off_t at = 0; (at = lseek(fd, at, SEEK_DATA)) >= 0; at += BATCH_PAGES * PAGE_BYTES) {
        at -= at % (off_t)PAGE_BYTES;
        uint64_t count = MIN((size - at) / PAGE_BYTES, BATCH_PAGES);
        if (!io_read_at(fd, batch, count * PAGE_BYTES, at))
            return fail_errno(error, "cannot read the image's filesystem");
        if ((permit && !permit_holds(*permit, error)) ||
            !writer_put_pages(writer, PART_DISK, at / PAGE_BYTES, count, batch, error))
            return false;
    }
    return errno == ENXIO || fail_errno(error, "cannot read the image's filesystem");
}

int64_t image_disk_bytes(const Checkpoint *image)
{
    uint64_t slots = 0;
    for (uint32_t i = 0; i < image->manifest.n_disk_packs; i++)
        slots += image->manifest.disk_packs[i].slots;
    return (int64_t)(slots * PAGE_BYTES);
}

static bool copy_part(CheckpointWriter *writer, const Checkpoint *donor, Part part, GError **error)
{
    g_autoptr(GBytes) bytes = checkpoint_read_all(donor, part, error);
    return bytes && writer_put_bytes(writer, part, bytes, error);
}

Checkpoint *image_equip(Checkpoint *image, const Checkpoint *donor, GError **error)
{
    g_autoptr(CheckpointWriter) writer = writer_new(image->store, image, error);
    return writer && copy_part(writer, donor, PART_KERNEL, error) &&
                   copy_part(writer, donor, PART_INITRD, error)
               ? writer_finish(writer, donor->manifest.machine, NULL, error)
               : NULL;
}
