#include "daemon/helpers/ram/lend.h"

#include "daemon/helpers/ram/protocol.h"
#include "daemon/util/bitmap.h"
#include "daemon/util/io.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#define BATCH_RUNS 64
#define PIPE_BYTES (256 * KIB)

static bool pass_on(int pipe, int socket, size_t size)
{
    for (ssize_t sent; size; size -= (size_t)sent)
        if ((sent = splice(pipe, NULL, socket, NULL, size, 0)) <= 0)
            return false;
    return true;
}

/* The pipe is empty, and each turn takes as much as fills it. */
static bool lend_runs(const int pipe[2], int socket, struct iovec *runs, size_t count)
{
    while (count) {
        ssize_t taken = vmsplice(pipe[1], runs, count, 0);
        if (taken <= 0 || !pass_on(pipe[0], socket, (size_t)taken))
            return false;
        for (; count && (size_t)taken >= runs->iov_len; runs++, count--)
            taken -= (ssize_t)runs->iov_len;
        if (count)
            *runs = (struct iovec){ (char *)runs->iov_base + taken, runs->iov_len - (size_t)taken };
    }
    return true;
}

bool lend_pages(int socket, char *ram, const uint64_t *bitmap, uint64_t pages)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    auto_fd int reader = ends[0];
    auto_fd int writer = ends[1];
    fcntl(writer, F_SETPIPE_SZ, (int)PIPE_BYTES);

    struct iovec runs[BATCH_RUNS];
    size_t count = 0;
    FOR_EACH_RUN (first, end, bitmap, pages, true) {
        runs[count++] =
            (struct iovec){ ram + first * RAM_PAGE_BYTES, (end - first) * RAM_PAGE_BYTES };
        if (count == BATCH_RUNS && !lend_runs((int[]){ reader, writer }, socket, runs, count))
            return false;
        count %= BATCH_RUNS;
    }
    return lend_runs((int[]){ reader, writer }, socket, runs, count);
}
