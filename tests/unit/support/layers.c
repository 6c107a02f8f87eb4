#include "tests/unit/support/layers.h"

#include "daemon/store/layer.h"
#include "daemon/util/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static char *path_of(uint64_t number, const char *kind)
{
    return g_strdup_printf("%" G_GUINT64_FORMAT ".%s", number, kind);
}

int open_layer_file(uint64_t number, const char *kind, int flags)
{
    g_autofree char *path = path_of(number, kind);
    int fd = file_open(path, flags | O_CREAT, &no_error);
    g_assert_no_error(no_error);
    return fd;
}

void write_layer(uint64_t number, const Contents *contents, uint64_t page, uint64_t count)
{
    auto_fd int pages = open_layer_file(number, "pages", O_WRONLY);
    auto_fd int log = open_layer_file(number, "log", O_WRONLY);
    g_autofree char *data = pages_of(contents->pages + page, count);
    MUST(io_write(pages, data, count * PAGE_BYTES));
    MUST(layer_log_write(log, 0, &(Extent){ page, count, page_ref(LAYER_PACK, 0) }, 1));
}

bool put_layer(CheckpointWriter *writer, uint64_t number, GError **error)
{
    g_autofree char *pages = path_of(number, "pages");
    g_autofree char *log = path_of(number, "log");
    return writer_put_layer(writer, pages, log, error);
}

Checkpoint *commit_layers(Store *store, Checkpoint *base, uint64_t first, uint64_t end)
{
    CheckpointWriter *writer = begin(store, base);
    for (uint64_t number = first; number < end; number++)
        MUST(put_layer(writer, number, &no_error));
    return finish(writer);
}

bool layer_is_in_store(uint64_t number)
{
    struct stat status;
    g_autofree char *pages = path_of(number, "pages");
    MUST(stat(pages, &status) == 0);
    return status.st_nlink > 1;
}

void remove_layer(uint64_t number)
{
    g_autofree char *pages = path_of(number, "pages");
    g_autofree char *log = path_of(number, "log");
    MUST(unlink(pages) == 0 && unlink(log) == 0);
}
