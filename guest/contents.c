#include "guest/contents.h"

#include "daemon/util/io.h"
#include "guest/protocol.h"

#include <errno.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define SMALL_FILE_BYTES (64 * KIB)

void contents_buffer_output(void)
{
    static char output[2 * SMALL_FILE_BYTES];
    setvbuf(stdout, output, _IOFBF, sizeof output);
}

static bool print_chunk(int fd, off_t start, off_t end)
{
    static char data[SMALL_FILE_BYTES];
    FileChunk chunk = { (uint64_t)start, (uint64_t)(end - start) };
    fwrite(&chunk, sizeof chunk, 1, stdout);
    if (chunk.size <= sizeof data)
        return io_read_at(fd, data, chunk.size, chunk.offset) &&
               fwrite(data, chunk.size, 1, stdout) == 1;

    fflush(stdout);
    while (start < end)
        if (sendfile(STDOUT_FILENO, fd, &start, (size_t)(end - start)) <= 0)
            return false;
    return true;
}

bool contents_print(int fd, const struct stat *status)
{
    bool has_holes = status->st_blocks * 512 < status->st_size;

    for (off_t start = 0, end; start < status->st_size; start = end) {
        if (fd < 0)
            return false;
        if (has_holes && (start = lseek(fd, start, SEEK_DATA)) < 0 && errno == ENXIO)
            break;
        end = has_holes ? lseek(fd, start, SEEK_HOLE) : status->st_size;
        if (start < 0 || end < 0 || !print_chunk(fd, start, end))
            return false;
    }
    return fwrite(&(FileChunk){ 0, 0 }, sizeof(FileChunk), 1, stdout) == 1;
}
