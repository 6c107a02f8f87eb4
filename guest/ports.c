#include "guest/ports.h"

#include "daemon/util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* One direction. It reads only once it has passed on all that it holds. */
typedef struct {
    int from;
    int to;
    bool ended;
    int failure;
    size_t start;
    size_t end;
    char data[64 * KIB];
} Pump;

static int connect_to(const void *address, socklen_t size)
{
    int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    if (fd >= 0 && connect(fd, address, size) < 0)
        fd_close(&fd);
    return fd;
}

/* A server that binds "localhost" may have taken either address. */
static int connect_loopback(uint16_t port)
{
    struct sockaddr_in v4 = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
    struct sockaddr_in6 v6 = { AF_INET6, htons(port), 0, IN6ADDR_LOOPBACK_INIT };
    int fd = connect_to(&v4, sizeof v4);
    if (fd < 0 && errno == ECONNREFUSED && (fd = connect_to(&v6, sizeof v6)) < 0)
        errno = ECONNREFUSED;
    return fd;
}

static struct pollfd awaited_by(const Pump *pump)
{
    if (pump->ended)
        return (struct pollfd){ .fd = -1 };
    return pump->start < pump->end ? (struct pollfd){ .fd = pump->to, .events = POLLOUT }
                                   : (struct pollfd){ .fd = pump->from, .events = POLLIN };
}

static void finish(Pump *pump, int failure)
{
    pump->ended = true;
    pump->failure = failure;
    if (pump->to != STDOUT_FILENO)
        shutdown(pump->to, SHUT_WR);
    else /* the agent takes a stdout that closes first for an orderly end */
        close(failure ? STDERR_FILENO : STDOUT_FILENO);
}

static void advance(Pump *pump)
{
    ssize_t size = 1;
    if (pump->start == pump->end && (size = read(pump->from, pump->data, sizeof pump->data)) > 0) {
        pump->start = 0;
        pump->end = (size_t)size;
    }
    if (size > 0 && (size = write(pump->to, pump->data + pump->start, pump->end - pump->start)) > 0)
        pump->start += (size_t)size;
    if (size == 0 || (size < 0 && errno != EAGAIN))
        finish(pump, size ? errno : 0);
}

/* A server that takes no more input may still have an answer waiting, so only a failure to read
 * ends both directions. */
static bool relay(int server)
{
    static Pump in;
    static Pump out;
    in.from = STDIN_FILENO;
    in.to = out.from = server;
    out.to = STDOUT_FILENO;

    while (!out.failure && !(in.ended && out.ended)) {
        struct pollfd fds[] = { awaited_by(&in), awaited_by(&out) };
        if (poll(fds, 2, -1) < 0 && errno != EINTR)
            return false;
        if (fds[0].revents)
            advance(&in);
        if (fds[1].revents)
            advance(&out);
    }
    errno = out.failure ? out.failure : in.failure;
    return errno == 0;
}

bool ports_connect(const char *port)
{
    char signal_byte = 0;
    auto_fd int server = connect_loopback((uint16_t)strtoul(port, NULL, 10));
    if (server < 0 || !io_write(STDOUT_FILENO, &signal_byte, 1) ||
        !io_read(STDIN_FILENO, &signal_byte, 1))
        return false;

    signal(SIGPIPE, SIG_IGN);
    setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    fcntl(server, F_SETFL, O_NONBLOCK);
    fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK);
    return relay(server);
}
