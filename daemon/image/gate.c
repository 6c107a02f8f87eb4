#include "daemon/image/gate.h"

#include "daemon/image/addresses.h"
#include "daemon/util/io.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_CONNECTIONS 32
#define PATIENCE_S 30
#define IDLE_TIMEOUT_MS 120000
#define PLAIN_HTTP "http://"

/* Go programs never ask their proxy for loopback, so such a registry goes by this name. */
#define LOOPBACK_ALIAS "loopback.invalid"

/* RFC 1928 */
enum {
    SOCKS_VERSION = 5,
    SOCKS_CONNECT = 1,
    SOCKS_IPV4 = 1,
    SOCKS_NAME = 3,
    SOCKS_GRANTED = 0,
    SOCKS_UNREACHABLE = 4,
};

/* Counted, since a connection's thread may still wait for DNS when the gate closes. */
struct Gate {
    GStrv named;
    char *host;
    char *registry;
    bool allows_plain_http;
    int listener;
    GThread *doorman;
    gint connections;
    char *refusal; /* set once, atomically */
};

typedef struct {
    Gate *gate;
    int client;
} Connection;

static void gate_clear(gpointer data)
{
    Gate *gate = data;
    g_strfreev(gate->named);
    g_free(gate->host);
    g_free(gate->registry);
    g_free(gate->refusal);
    fd_close(&gate->listener);
}

static bool has_entry(const Gate *gate, const char *scheme, const char *host, const char *port)
{
    g_autofree char *entry = g_strconcat(scheme, host, port, NULL);
    return g_strv_contains((const char *const *)gate->named, entry);
}

static bool is_named(const Gate *gate, const char *host, const char *port)
{
    bool is_https = g_str_equal(port, ":443");
    return has_entry(gate, "", host, port) || has_entry(gate, PLAIN_HTTP, host, port) ||
           (is_https && has_entry(gate, "", host, "")) ||
           ((is_https || g_str_equal(port, ":80")) && has_entry(gate, PLAIN_HTTP, host, ""));
}

static void be_impatient(int fd)
{
    struct timeval patience = { .tv_sec = PATIENCE_S };
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
}

static int connect_to(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    be_impatient(fd);
    if (connect(fd, address->ai_addr, address->ai_addrlen) < 0)
        fd_close(&fd);
    return fd;
}

static int dial(Gate *gate, const char *host, const char *port)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) < 0)
        return -1;

    struct addrinfo *found = NULL;
    int failure =
        getaddrinfo(host, port + 1, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found);
    const char *why = failure ? gai_strerror(failure)
                              : "it has no public address, and private-registries does not name it";
    int fd = -1;
    for (const struct addrinfo *address = found; address && fd < 0; address = address->ai_next)
        if ((is_named(gate, host, port) || address_is_public(address->ai_addr, interfaces)) &&
            (fd = connect_to(address)) < 0)
            why = g_strerror(errno == EINPROGRESS ? ETIMEDOUT : errno);
    freeaddrinfo(found);
    freeifaddrs(interfaces);

    g_autofree char *shown = g_strescape(host, NULL);
    char *refusal = fd < 0 ? g_strdup_printf("cannot connect to %s%s: %s", shown, port, why) : NULL;
    if (!g_atomic_pointer_compare_and_exchange(&gate->refusal, NULL, refusal))
        g_free(refusal);
    return fd;
}

/* A byte of length, then that many. */
static bool read_counted(int client, char text[UINT8_MAX + 1])
{
    uint8_t length;
    if (!io_read(client, &length, 1))
        return false;
    text[length] = '\0';
    return io_read(client, text, length);
}

static bool read_host(int client, uint8_t kind, char host[UINT8_MAX + 1])
{
    struct in6_addr address;
    bool is_ipv4 = kind == SOCKS_IPV4;
    return kind == SOCKS_NAME
               ? read_counted(client, host)
               : io_read(client, &address, is_ipv4 ? sizeof(struct in_addr) : sizeof address) &&
                     inet_ntop(is_ipv4 ? AF_INET : AF_INET6, &address, host, UINT8_MAX);
}

/* Gives the connection that the client asked for, or -1. */
static int negotiate(Gate *gate, int client)
{
    uint8_t version;
    char methods[UINT8_MAX + 1];
    struct {
        uint8_t version, command, reserved, kind;
    } request;
    char host[UINT8_MAX + 1];
    uint16_t number;
    if (!io_read(client, &version, 1) || version != SOCKS_VERSION ||
        !read_counted(client, methods) ||
        !io_write(client, (uint8_t[]){ SOCKS_VERSION, SOCKS_GRANTED }, 2) ||
        !io_read(client, &request, sizeof request) || request.command != SOCKS_CONNECT ||
        !read_host(client, request.kind, host) || !io_read(client, &number, sizeof number))
        return -1;

    g_autofree char *port = g_strdup_printf(":%u", ntohs(number));
    int server = dial(gate, g_str_equal(host, LOOPBACK_ALIAS) ? gate->host : host, port);
    uint8_t reply[10] = { SOCKS_VERSION, server < 0 ? SOCKS_UNREACHABLE : SOCKS_GRANTED, 0,
                          SOCKS_IPV4 };
    io_write(client, reply, sizeof reply);
    return server;
}

static void relay(int client, int server)
{
    char batch[64 * KIB];
    struct pollfd ends[] = { { .fd = client, .events = POLLIN },
                             { .fd = server, .events = POLLIN } };
    while (poll(ends, G_N_ELEMENTS(ends), IDLE_TIMEOUT_MS) > 0) {
        bool is_outgoing = ends[0].revents;
        ssize_t size = read(is_outgoing ? client : server, batch, sizeof batch);
        if (size <= 0 || !io_write(is_outgoing ? server : client, batch, (size_t)size))
            return;
    }
}

static gpointer serve(gpointer data)
{
    g_autofree Connection *connection = data;
    auto_fd int client = connection->client;
    be_impatient(client);
    auto_fd int server = negotiate(connection->gate, client);
    if (server >= 0)
        relay(client, server);
    g_atomic_int_add(&connection->gate->connections, -1);
    g_atomic_rc_box_release_full(connection->gate, gate_clear);
    return NULL;
}

static gpointer admit(gpointer data)
{
    Gate *gate = data;
    for (int client; (client = accept4(gate->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        if (g_atomic_int_get(&gate->connections) == MAX_CONNECTIONS) {
            close(client);
            continue;
        }
        g_atomic_int_inc(&gate->connections);
        Connection connection = { g_atomic_rc_box_acquire(gate), client };
        g_thread_unref(g_thread_new("gate", serve, g_memdup2(&connection, sizeof connection)));
    }
    return NULL;
}

Gate *gate_open(int directory, const char *registries, const Reference *reference, GError **error)
{
    /* The directory's own path may be too long for a socket's. */
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/gate", directory);
    int listener = io_listen(path);
    if (listener < 0 || chmod(path, 0666) < 0) {
        fail_errno(error, "cannot listen for a pull's connections");
        fd_close(&listener);
        return NULL;
    }

    const char *host = reference->host;
    bool is_loopback = g_str_equal(host, "localhost") || g_str_has_prefix(host, "127.");
    Gate *gate = g_atomic_rc_box_new0(Gate);
    gate->named = g_strsplit_set(registries, " ,", -1);
    gate->host = g_strdup(host);
    gate->registry = g_strconcat(is_loopback ? LOOPBACK_ALIAS : host, reference->port, NULL);
    gate->allows_plain_http = has_entry(gate, PLAIN_HTTP, host, reference->port);
    gate->listener = listener;
    gate->doorman = g_thread_new("gate", admit, gate);
    return gate;
}

void gate_close(Gate *gate)
{
    shutdown(gate->listener, SHUT_RDWR);
    g_thread_join(gate->doorman);
    g_atomic_rc_box_release_full(gate, gate_clear);
}

const char *gate_registry(const Gate *gate)
{
    return gate->registry;
}

bool gate_allows_plain_http(const Gate *gate)
{
    return gate->allows_plain_http;
}

const char *gate_refusal(Gate *gate)
{
    return g_atomic_pointer_get(&gate->refusal);
}
