#include "daemon/util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(IO_MAX_FDS * sizeof(int))];
} FdMessage;

void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static bool advance(ssize_t moved, size_t *done)
{
    if (moved > 0)
        *done += (size_t)moved;
    else if (moved == 0)
        errno = ENODATA;
    return moved > 0 || errno == EINTR;
}

bool io_read(int fd, void *data, size_t size)
{
    for (size_t done = 0; done < size;)
        if (!advance(read(fd, (char *)data + done, size - done), &done))
            return false;
    return true;
}

bool io_write(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;)
        if (!advance(write(fd, (const char *)data + done, size - done), &done))
            return false;
    return true;
}

bool io_read_at(int fd, void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;)
        if (!advance(pread(fd, (char *)data + done, size - done, offset + done), &done))
            return false;
    return true;
}

bool io_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;)
        if (!advance(pwrite(fd, (const char *)data + done, size - done, offset + done), &done))
            return false;
    return true;
}

bool io_punch(int fd, uint64_t offset, uint64_t size)
{
    return fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size) == 0;
}

/* A listener that accepts nothing would otherwise hold us for ever, once its backlog is full. */
static bool connect_at_once(int fd, const struct sockaddr *name, socklen_t size)
{
    return fcntl(fd, F_SETFL, O_NONBLOCK) == 0 && connect(fd, name, size) == 0 &&
           fcntl(fd, F_SETFL, 0) == 0;
}

static int open_socket(const char *path, bool listening)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (snprintf(address.sun_path, sizeof address.sun_path, "%s", path) >=
        (int)sizeof address.sun_path) {
        errno = ENAMETOOLONG;
        return -1;
    }

    const struct sockaddr *name = (const struct sockaddr *)&address;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && (listening ? bind(fd, name, sizeof address) < 0 || listen(fd, 4) < 0
                              : !connect_at_once(fd, name, sizeof address)))
        fd_close(&fd);
    return fd;
}

int io_listen(const char *path)
{
    return open_socket(path, true);
}

int io_connect(const char *path)
{
    return open_socket(path, false);
}

bool io_send(int socket, const void *data, size_t size, const int *fds, size_t n_fds)
{
    FdMessage control = { .header = { .cmsg_len = CMSG_LEN(n_fds * sizeof(int)),
                                      .cmsg_level = SOL_SOCKET,
                                      .cmsg_type = SCM_RIGHTS } };
    if (n_fds)
        memcpy(CMSG_DATA(&control.header), fds, n_fds * sizeof(int));

    for (size_t done = 0; done < size;) {
        struct iovec rest = { (char *)data + done, size - done };
        struct msghdr message = { .msg_iov = &rest, .msg_iovlen = 1 };
        if (n_fds && done == 0) {
            message.msg_control = &control;
            message.msg_controllen = CMSG_SPACE(n_fds * sizeof(int));
        }
        if (!advance(sendmsg(socket, &message, MSG_NOSIGNAL), &done))
            return false;
    }
    return true;
}

bool io_receive(int socket, void *data, size_t size, int *fds, size_t *n_fds)
{
    FdMessage control;
    struct iovec all = { data, size };
    struct msghdr message = {
        .msg_iov = &all, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control
    };

    *n_fds = 0;
    size_t done = 0;
    while (done == 0)
        if (!advance(recvmsg(socket, &message, MSG_CMSG_CLOEXEC), &done))
            return false;

    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_type == SCM_RIGHTS) {
        *n_fds = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(fds, CMSG_DATA(header), *n_fds * sizeof(int));
    }
    return io_read(socket, (char *)data + done, size - done);
}
