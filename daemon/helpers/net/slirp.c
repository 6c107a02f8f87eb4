#include "daemon/helpers/net/slirp.h"

#include "daemon/helpers/confine.h"
#include "daemon/helpers/net/stack.h"
#include "daemon/util/io.h"

#include <errno.h>
#include <poll.h>
#include <slirp/libslirp.h>
#include <sys/prctl.h>

/* Leaves the host's sockets a turn while the guest floods. */
#define MAX_FRAMES_IN_TURN 64

static const struct {
    int slirp;
    short poll;
} events[] = {
    { SLIRP_POLL_IN, POLLIN },   { SLIRP_POLL_OUT, POLLOUT }, { SLIRP_POLL_PRI, POLLPRI },
    { SLIRP_POLL_ERR, POLLERR }, { SLIRP_POLL_HUP, POLLHUP },
};

static int watch(int fd, int wanted, void *data)
{
    GArray *fds = data;
    struct pollfd entry = { .fd = fd };
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++)
        if (wanted & events[i].slirp)
            entry.events = (short)(entry.events | events[i].poll);
    g_array_append_val(fds, entry);
    return (int)fds->len - 1;
}

static int report(int index, void *data)
{
    int happened = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++)
        if (g_array_index((GArray *)data, struct pollfd, index).revents & events[i].poll)
            happened |= events[i].slirp;
    return happened;
}

/* Waits for room: while the guest reads nothing, neither do we. */
static ssize_t send_frame(const void *frame, size_t size, void *socket)
{
    return send(GPOINTER_TO_INT(socket), frame, size, 0);
}

static int64_t read_clock(void *unused)
{
    return g_get_monotonic_time() * 1000;
}

static void ignore_complaint(const char *complaint, void *unused)
{
}

static void ignore_socket(int fd, void *unused)
{
}

static void ignore_wakeup(void *unused)
{
}

static bool take_frames(Slirp *slirp, int socket)
{
    static uint8_t frame[MAX_FRAME_BYTES];
    for (int i = 0; i < MAX_FRAMES_IN_TURN; i++) {
        ssize_t size = recv(socket, frame, sizeof frame, MSG_DONTWAIT);
        if (size <= 0)
            return size < 0 && errno == EAGAIN;
        slirp_input(slirp, frame, (int)size);
    }
    return true;
}

static bool take_turn(Slirp *slirp, int socket)
{
    uint32_t timeout_ms = INT32_MAX;
    g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
    watch(socket, SLIRP_POLL_IN, fds);
    slirp_pollfds_fill(slirp, &timeout_ms, watch, fds);
    int ready = poll(&g_array_index(fds, struct pollfd, 0), fds->len, (int)timeout_ms);
    slirp_pollfds_poll(slirp, ready < 0, report, fds);
    return !report(0, fds) || take_frames(slirp, socket);
}

void slirp_serve(int socket)
{
    /* Only IPv6 needs timers. */
    static const SlirpCb callbacks = { .send_packet = send_frame,
                                       .guest_error = ignore_complaint,
                                       .clock_get_ns = read_clock,
                                       .register_poll_fd = ignore_socket,
                                       .unregister_poll_fd = ignore_socket,
                                       .notify = ignore_wakeup };
    SlirpConfig config = { .version = 4,
                           .in_enabled = true,
                           .vnetwork = { inet_addr(GUEST_GATEWAY) & inet_addr(GUEST_NETMASK) },
                           .vnetmask = { inet_addr(GUEST_NETMASK) },
                           .vhost = { inet_addr(GUEST_GATEWAY) },
                           .if_mtu = GUEST_MTU,
                           .if_mru = GUEST_MTU,
                           .disable_dns = true,
                           .disable_dhcp = true };
    Slirp *slirp = slirp_new(&config, &callbacks, GINT_TO_POINTER(socket));

    /* QEMU has the same user id, and must not trace us. */
    if (!slirp || prctl(PR_SET_DUMPABLE, 0) < 0 || !confine_to_ipv4_client() ||
        !io_write(socket, "", 1))
        return;
    while (take_turn(slirp, socket))
        continue;
}
