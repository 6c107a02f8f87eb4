#include "daemon/vm/link.h"

#include "daemon/helpers/call.h"
#include "daemon/util/io.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#define DEATH_WAIT_MS 30000
#define PROMPT_REPLY_MS 5000

/* Each byte earns the helper this much time, so it cannot trickle a reply out for ever. */
#define MICROSECONDS_PER_BYTE 1

static bool connect_helper(Link *link)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    struct timeval timeout = { .tv_sec = link->timeout_s };
    link->socket = io_connect(link->path);
    if (link->socket < 0 || getsockopt(link->socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
        setsockopt(link->socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) < 0 ||
        setsockopt(link->socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0) {
        fd_close(&link->socket);
        return false;
    }
    if (link->pidfd < 0) {
        link->pid = peer.pid;
        link->pidfd = pidfd_open(peer.pid, 0);
    }
    return link->pidfd >= 0;
}

static bool fail_link(Link *link, GError **error)
{
    const char *why = errno == EAGAIN    ? "timed out"
                      : errno == ENODATA ? "it hung up"
                                         : g_strerror(errno);
    link_abandon(link);
    return fail(error, ERROR_NODE, "%s does not answer: %s", link->name, why);
}

Link *link_open(const char *name, const char *directory, const char *socket, uint32_t version,
                int timeout_s, int wait_ms, GError **error)
{
    Link link = { name, g_build_filename(directory, socket, NULL), version, timeout_s, -1, 0, -1 };
    for (int waited = 0; !connect_helper(&link); waited++) {
        if (waited >= wait_ms || link.socket >= 0) {
            fail_link(&link, error);
            g_free(link.path);
            return NULL;
        }
        g_usleep(G_TIME_SPAN_MILLISECOND);
    }
    return g_memdup2(&link, sizeof link);
}

static bool ends_within(const Link *link, int milliseconds)
{
    return poll(&(struct pollfd){ .fd = link->pidfd, .events = POLLIN }, 1, milliseconds) > 0;
}

bool link_is_alive(const Link *link)
{
    return !ends_within(link, 0);
}

void link_signal(const Link *link, int signal)
{
    pidfd_send_signal(link->pidfd, signal, NULL, 0);
}

void link_kill(Link *link)
{
    link_signal(link, SIGKILL);
    if (!ends_within(link, DEATH_WAIT_MS))
        g_warning("%s (process %d) outlives SIGKILL", link->name, link->pid);
    fd_close(&link->socket);
    fd_close(&link->pidfd);
    g_free(link->path);
    g_free(link);
}

void link_abandon(Link *link)
{
    fd_close(&link->socket);
}

bool link_send(Link *link, const Call *call, GError **error)
{
    HelperCall header = { call->operation, (uint32_t)call->size, call->argument };
    link->patience = link->timeout_s * G_TIME_SPAN_SECOND;
    return ((link->socket >= 0 || connect_helper(link)) &&
            io_send(link->socket, &header, sizeof header, call->fds, call->n_fds) &&
            io_send(link->socket, call->body, call->size, NULL, 0)) ||
           fail_link(link, error);
}

bool link_read(Link *link, void *data, size_t size, GError **error)
{
    gint64 deadline = g_get_monotonic_time() + link->patience;
    for (size_t done = 0; done < size;) {
        ssize_t got = recv(link->socket, (char *)data + done, size - done, MSG_WAITALL);
        if (got < 0 && errno == EINTR)
            continue;
        if (got == 0)
            errno = ENODATA;
        if (got <= 0)
            return fail_link(link, error);

        done += (size_t)got;
        deadline += got * MICROSECONDS_PER_BYTE;
        link->patience =
            MIN(deadline - g_get_monotonic_time(), link->timeout_s * G_TIME_SPAN_SECOND);
        errno = EAGAIN;
        if (link->patience < 0)
            return fail_link(link, error);
    }
    return true;
}

static bool replies_promptly(Link *link, GError **error)
{
    struct pollfd reply = { .fd = link->socket, .events = POLLIN };
    errno = EAGAIN;
    return poll(&reply, 1, PROMPT_REPLY_MS) > 0 || fail_link(link, error);
}

bool link_await(Link *link, GError **error)
{
    HelperReply reply;
    if (!link_read(link, &reply, sizeof reply, error))
        return false;
    if (reply.version > link->version) {
        link_abandon(link);
        return fail(error, ERROR_NODE, "%s is newer than this daemon", link->name);
    }
    link->helper_version = reply.version;

    /* g_strerror keeps every message that it has made. */
    errno = CLAMP(reply.error, 0, EHWPOISON);
    return !reply.error || fail_errno(error, "%s failed", link->name);
}

bool link_call(Link *link, const Call *call, void *reply, size_t size, GError **error)
{
    return link_send(link, call, error) && (!call->is_prompt || replies_promptly(link, error)) &&
           link_await(link, error) && link_read(link, reply, size, error);
}
