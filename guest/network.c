#include "guest/network.h"

#include "daemon/util/io.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <net/if.h>
#include <net/route.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

#define CARD "eth0"
#define RESOLV_CONF "/etc/resolv.conf"
#define RESOLV_CONF_IN_MEMORY "/run/resolv.conf"

#define CONNECTED_STATES (~(1U << TCP_LISTEN | 1U << TCP_CLOSE | 1U << TCP_TIME_WAIT))

static int control = -1; /* -1 without a card */
static int resolv_conf = -1;
static NetworkMessage current;

/* Unlike mount(2), this covers a symbolic link itself, as many images have there. */
static void overlay_resolv_conf(void)
{
    auto_fd int beneath = open(RESOLV_CONF, O_RDONLY | O_CREAT | O_EXCL, 0644);
    resolv_conf = open(RESOLV_CONF_IN_MEMORY, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    auto_fd int tree = open_tree(AT_FDCWD, RESOLV_CONF_IN_MEMORY, OPEN_TREE_CLONE);
    move_mount(tree, "", AT_FDCWD, RESOLV_CONF, MOVE_MOUNT_F_EMPTY_PATH);
}

void network_prepare(void)
{
    if (!if_nametoindex(CARD))
        return;
    control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    overlay_resolv_conf();

    /* Its solicitations would go unanswered, and keep an idle guest from being quiet. */
    auto_fd int no_ipv6 = open("/proc/sys/net/ipv6/conf/" CARD "/disable_ipv6", O_WRONLY);
    io_write(no_ipv6, "1", 1);
}

static struct sockaddr address_of(const char *text)
{
    union {
        struct sockaddr_in v4;
        struct sockaddr any;
    } address = { { AF_INET, 0, { inet_addr(text) } } };
    return address.any;
}

static void bring_up(void)
{
    ioctl(control, SIOCSIFMTU, &(struct ifreq){ .ifr_name = CARD, .ifr_mtu = GUEST_MTU });
    ioctl(control, SIOCSIFADDR,
          &(struct ifreq){ .ifr_name = CARD, .ifr_addr = address_of(GUEST_ADDRESS) });
    ioctl(control, SIOCSIFNETMASK,
          &(struct ifreq){ .ifr_name = CARD, .ifr_netmask = address_of(GUEST_NETMASK) });
    ioctl(control, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = CARD, .ifr_flags = IFF_UP });
    ioctl(control, SIOCADDRT,
          &(struct rtentry){ .rt_dst = address_of("0.0.0.0"),
                             .rt_genmask = address_of("0.0.0.0"),
                             .rt_gateway = address_of(GUEST_GATEWAY),
                             .rt_flags = RTF_UP | RTF_GATEWAY });
}

/* The routes go with it, so that a connection fails at once. */
static void bring_down(void)
{
    ioctl(control, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = CARD });
}

static bool ask(int diagnosis, uint16_t type, uint16_t flags, struct inet_diag_req_v2 request)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 request;
    } message = { { sizeof message, type, NLM_F_REQUEST | flags }, request };
    return io_write(diagnosis, &message, sizeof message);
}

/* An IPv6 socket has an IPv4 address in its last word. */
static bool crosses_wire(const struct inet_diag_msg *found)
{
    size_t word = found->idiag_family == AF_INET ? 0 : 3;
    in_addr_t own = inet_addr(GUEST_ADDRESS);
    return found->id.idiag_src[word] == own && found->id.idiag_dst[word] != own &&
           (ntohl(found->id.idiag_dst[word]) >> IN_CLASSA_NSHIFT) != IN_LOOPBACKNET;
}

/* Their owners get ECONNABORTED. The new wire knows nothing of them, and would stay silent. */
static void abort_connections(uint8_t family)
{
    static char batch[32 * KIB] __attribute__((aligned(NLMSG_ALIGNTO)));
    struct inet_diag_req_v2 request = { family, IPPROTO_TCP, .idiag_states = CONNECTED_STATES };
    auto_fd int lister = socket(AF_NETLINK, SOCK_DGRAM, NETLINK_SOCK_DIAG);
    auto_fd int destroyer = socket(AF_NETLINK, SOCK_DGRAM, NETLINK_SOCK_DIAG);
    if (!ask(lister, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, request))
        return;

    for (ssize_t size; (size = read(lister, batch, sizeof batch)) > 0;)
        for (struct nlmsghdr *header = (void *)batch; NLMSG_OK(header, size);
             header = NLMSG_NEXT(header, size)) {
            if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return;
            const struct inet_diag_msg *found = NLMSG_DATA(header);
            request.id = found->id;
            if (crosses_wire(found))
                ask(destroyer, SOCK_DESTROY, 0, request);
        }
}

void network_apply(const NetworkMessage *message)
{
    if (control < 0)
        return;

    if (current.wire && message->wire != current.wire) {
        abort_connections(AF_INET);
        abort_connections(AF_INET6);
    }
    if (message->wire && !current.wire)
        bring_up();
    if (!message->wire && current.wire)
        bring_down();

    /* What the user wrote there stays until the host's servers change. */
    size_t size = strnlen(message->resolv_conf, sizeof message->resolv_conf);
    if (memcmp(message->resolv_conf, current.resolv_conf, sizeof current.resolv_conf) != 0 &&
        io_write_at(resolv_conf, message->resolv_conf, size, 0))
        ftruncate(resolv_conf, (off_t)size);
    current = *message;
}
