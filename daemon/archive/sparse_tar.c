#include "daemon/archive/sparse_tar.h"

#include "daemon/util/error.h"
#include "daemon/util/io.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>

#define BLOCK_BYTES (64 * KIB)

typedef struct {
    FileSink sink;
    TarFiller fill;
    void *context;
    GDestroyNotify free_context;
    struct archive *archive;
    uint64_t position; /* in the current file */
    int pipe[2];
    GThread *thread;
    GError *failure;
} Tar;

static bool reader_has_gone(GError **error)
{
    return fail(error, ERROR_INTERNAL, "the archive was not read to its end");
}

static bool begin_file(FileSink *sink, const char *name, const ByteRange *ranges, size_t count,
                       GError **error)
{
    Tar *tar = (Tar *)sink;
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_mtime(entry, time(NULL), 0);
    archive_entry_set_size(entry, (la_int64_t)(ranges[count - 1].offset + ranges[count - 1].size));
    for (size_t i = 0; i < count; i++)
        archive_entry_sparse_add_entry(entry, (la_int64_t)ranges[i].offset,
                                       (la_int64_t)ranges[i].size);
    int status = archive_write_header(tar->archive, entry);
    archive_entry_free(entry);
    tar->position = 0;
    return status == ARCHIVE_OK || reader_has_gone(error);
}

static bool append(Tar *tar, const void *data, size_t size, GError **error)
{
    tar->position += size;
    return archive_write_data(tar->archive, data, size) >= 0 || reader_has_gone(error);
}

static bool write_file(FileSink *sink, uint64_t offset, const void *data, size_t size,
                       GError **error)
{
    /* libarchive must be given the holes too, and leaves them out. */
    static char zeros[BLOCK_BYTES];
    Tar *tar = (Tar *)sink;
    while (tar->position < offset)
        if (!append(tar, zeros, MIN(offset - tar->position, sizeof zeros), error))
            return false;
    return append(tar, data, size, error);
}

static gpointer make(gpointer data)
{
    Tar *tar = data;
    tar->archive = archive_write_new();
    archive_write_set_format_pax_restricted(tar->archive);
    archive_write_set_bytes_per_block(tar->archive, BLOCK_BYTES);
    archive_write_open_fd(tar->archive, tar->pipe[1]);
    if (!tar->fill(tar->context, &tar->sink, &tar->failure))
        archive_write_fail(tar->archive);
    archive_write_close(tar->archive);
    archive_write_free(tar->archive);
    fd_close(&tar->pipe[1]);
    return NULL;
}

static gssize tar_read(void *context, void *data, size_t size, GError **error)
{
    Tar *tar = context;
    gssize count = read(tar->pipe[0], data, size);
    if (count < 0)
        fail_errno(error, "cannot read the archive");
    if (count)
        return count;

    g_clear_pointer(&tar->thread, g_thread_join);
    if (tar->failure)
        g_propagate_error(error, g_error_copy(tar->failure));
    return tar->failure ? -1 : 0;
}

static void tar_free(void *context)
{
    g_autofree Tar *tar = context;
    fd_close(&tar->pipe[0]);
    g_clear_pointer(&tar->thread, g_thread_join);
    g_clear_error(&tar->failure);
    tar->free_context(tar->context);
}

bool sparse_tar_start(TarFiller fill, void *context, GDestroyNotify free_context, Source *source,
                      GError **error)
{
    Tar *tar = g_new(Tar, 1);
    *tar = (Tar){ { begin_file, write_file }, fill, context, free_context, .pipe = { -1, -1 } };
    if (pipe2(tar->pipe, O_CLOEXEC) < 0) {
        fail_errno(error, "cannot make a pipe");
        tar_free(tar);
        return false;
    }
    tar->thread = g_thread_new("tar", make, tar);
    *source = (Source){ tar, tar_read, tar_free };
    return true;
}
