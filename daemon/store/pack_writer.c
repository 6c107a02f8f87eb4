#include "daemon/store/pack_writer.h"

#include "daemon/util/files.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static PackWriter *writer_new(Store *store, GError **error)
{
    PackId id = store_begin_pack(store, error);
    if (!id)
        return NULL;

    PackWriter *writer = g_new(PackWriter, 1);
    *writer = (PackWriter){
        .store = store, .id = id, .fd = -1, .checksums = g_array_new(FALSE, TRUE, sizeof(Checksum))
    };
    return writer;
}

PackWriter *pack_writer_new(Store *store, GError **error)
{
    g_autoptr(PackWriter) writer = writer_new(store, error);
    if (!writer)
        return NULL;

    g_autofree char *path = store_pack_path(store, writer->id);
    writer->fd = file_open(path, O_WRONLY | O_CREAT | O_EXCL, error);
    if (writer->fd < 0)
        return NULL;
    writer->appender = appender_new(store, writer->fd, 0);
    return g_steal_pointer(&writer);
}

/* A second link means that an earlier, failed commit still has the file. The kernel grants a read
 * lease only while no one has it open for writing, and signals an attempt to: SIGURG is ignored,
 * where the usual SIGIO would end the daemon. */
static bool is_ours_alone(const char *path, uint64_t size)
{
    struct stat status;
    auto_fd int fd = file_open(path, O_RDONLY, NULL);
    return fd >= 0 && fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) == 0 &&
           fcntl(fd, F_SETLEASE, F_UNLCK) == 0 && fstat(fd, &status) == 0 && status.st_nlink == 1 &&
           (uint64_t)status.st_size >= size;
}

PackWriter *pack_writer_adopt(Store *store, const char *path, uint64_t slots)
{
    uint64_t size = slots * PAGE_BYTES;
    g_autoptr(PackWriter) writer = is_ours_alone(path, size) ? writer_new(store, NULL) : NULL;
    if (!writer)
        return NULL;

    g_autofree char *pack_path = store_pack_path(store, writer->id);
    writer->fd = file_open(path, O_WRONLY, NULL);
    if (writer->fd < 0 || ftruncate(writer->fd, (off_t)size) < 0 || link(path, pack_path) < 0)
        return NULL;
    g_array_set_size(writer->checksums, (guint)slots);
    writer->appender = appender_new(store, writer->fd, size);
    return g_steal_pointer(&writer);
}

void pack_writer_free(PackWriter *writer)
{
    g_clear_pointer(&writer->appender, appender_free);
    fd_close(&writer->fd);
    store_finish_pack(writer->store, writer->id);
    g_array_unref(writer->checksums);
    g_free(writer);
}

PageRef pack_writer_add(PackWriter *writer, const void *page, Checksum checksum, GError **error)
{
    if (!appender_add(writer->appender, page, error))
        return 0;
    g_array_append_val(writer->checksums, checksum);
    return page_ref(writer->id, writer->checksums->len - 1);
}

bool pack_writer_seal(PackWriter *writer, GError **error)
{
    uint64_t slots = writer->checksums->len;
    uint64_t pages = pack_trailer_pages(slots);
    PackFooter footer = { PACK_MAGIC, PACK_VERSION, writer->id, slots };
    g_array_set_size(writer->checksums, (guint)(pages * CHECKSUMS_PER_PAGE));
    char *trailer = writer->checksums->data;
    memcpy(trailer + pages * PAGE_BYTES - sizeof footer, &footer, sizeof footer);

    appender_use_cache(writer->appender);
    for (uint64_t i = 0; i < pages; i++)
        if (!appender_add(writer->appender, trailer + i * PAGE_BYTES, error))
            return false;
    g_array_set_size(writer->checksums, (guint)slots);
    appender_begin_sync(writer->appender);
    return true;
}
