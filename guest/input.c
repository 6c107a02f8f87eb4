#include "guest/input.h"

#include "daemon/util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static char buffer[32 * KIB];
static size_t start;
static size_t end;

static bool took_some(ssize_t size)
{
    if (size == 0)
        errno = ECANCELED;
    return size > 0;
}

/* Gives up to `*size` bytes, and says there how many. */
static const char *take(size_t *size)
{
    if (start == end) {
        ssize_t count = read(STDIN_FILENO, buffer, sizeof buffer);
        if (!took_some(count))
            return NULL;
        start = 0;
        end = (size_t)count;
    }
    *size = MIN(*size, end - start);
    start += *size;
    return buffer + start - *size;
}

bool input_read(void *data, size_t size)
{
    for (size_t count; (count = size); size -= count) {
        const char *taken = take(&count);
        if (!taken)
            return false;
        data = mempcpy(data, taken, count);
    }
    return true;
}

bool input_copy(int fd, uint64_t offset, uint64_t size)
{
    for (size_t count; (count = size); offset += count, size -= count) {
        if (fd >= 0 && start == end && size >= sizeof buffer) {
            ssize_t moved = splice(STDIN_FILENO, NULL, fd, &(off_t){ (off_t)offset }, size, 0);
            if (!took_some(moved))
                return false;
            count = (size_t)moved;
            continue;
        }
        const char *taken = take(&count);
        if (!taken || (fd >= 0 && !io_write_at(fd, taken, count, offset)))
            return false;
    }
    return true;
}
