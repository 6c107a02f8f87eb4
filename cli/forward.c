/* Listens on this host, and gives each connection a thread and a tunnel of its own. Nothing else
 * joins it to the guest, so a restore or a stop costs only the connections that are open. */
#include "cli/output.h"
#include "cli/sandboxes.h"
#include "cli/tunnel.h"
#include "daemon/util/io.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>

#define DEFAULT_ADDRESS "127.0.0.1"
#define CROWDED_PAUSE (50 * G_TIME_SPAN_MILLISECOND)

/* Each is one of the 256 commands that a sandbox runs at once, past which the daemon refuses. */
#define MAX_CONNECTIONS 192

typedef struct {
    int local;
    int remote;
    int listener;
} Route;

typedef struct {
    Client *client;
    const char *sandbox_id;
    int port;
    int peer;
} Connection;

static gint n_connections;

static bool parse_route(const char *text, Route *route, GError **error)
{
    guint64 local;
    guint64 remote;
    const char *colon = strchr(text, ':');
    g_autofree char *first = g_strndup(text, strcspn(text, ":"));
    if (!g_ascii_string_to_unsigned(first, 10, 0, G_MAXUINT16, &local, NULL) ||
        !g_ascii_string_to_unsigned(colon ? colon + 1 : text, 10, 1, G_MAXUINT16, &remote, NULL))
        return fail(error, ERROR_BAD_REQUEST,
                    "'%s' is not PORT or LOCAL:PORT, such as 3000 or 8080:80", text);
    *route = (Route){ (int)local, (int)remote, .listener = -1 };
    return true;
}

static int port_of(int listener)
{
    struct sockaddr_in6 bound = { 0 }; /* IPv4 has its port in the same place */
    getsockname(listener, (struct sockaddr *)&bound, &(socklen_t){ sizeof bound });
    return ntohs(bound.sin6_port);
}

static bool start_listening(Route *route, const char *address, GError **error)
{
    struct addrinfo *found;
    struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM };
    g_autofree char *port = g_strdup_printf("%d", route->local);
    if (getaddrinfo(address, port, &hints, &found) != 0)
        return option_refuse(OPTION_BIND, "an IP address", address, error);

    int fd = route->listener =
        socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool listens =
        (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
         setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) == 0 &&
         bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0) ||
        fail_errno(error, "cannot listen on port %s of %s", port, address);
    freeaddrinfo(found);
    route->local = port_of(fd);
    return listens;
}

static void announce(const Invocation *call, const json_t *sandbox, const Route *route,
                     const char *address)
{
    bool is_v6 = strchr(address, ':');
    json_auto_t *record =
        json_pack("{s:s, s:i, s:s, s:i}", "address", address, "port", route->local, "sandbox_id",
                  record_text(sandbox, "id"), "sandbox_port", route->remote);
    if (!invocation_print_json(call, record))
        output_line("%s%s%s:%d leads to port %d of %s", is_v6 ? "[" : "", address, is_v6 ? "]" : "",
                    route->local, route->remote, record_text(sandbox, "name"));
}

static gpointer carry(gpointer data)
{
    g_autofree Connection *connection = data;
    g_autoptr(GError) error = NULL;
    if (!tunnel_carry(connection->client, connection->sandbox_id, connection->port,
                      connection->peer, &error))
        output_notice("a connection to port %d failed: %s", connection->port, error->message);
    fd_close(&connection->peer);
    g_atomic_int_add(&n_connections, -1);
    return NULL;
}

/* One that there is no room for waits in the listener's queue. */
static void admit(Client *client, const char *sandbox_id, const Route *route)
{
    int peer = g_atomic_int_get(&n_connections) < MAX_CONNECTIONS
                   ? accept4(route->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)
                   : -1;
    if (peer < 0) {
        g_usleep(CROWDED_PAUSE);
        return;
    }

    Connection connection = { client, sandbox_id, route->remote, peer };
    g_atomic_int_inc(&n_connections);
    g_thread_unref(g_thread_new("tunnel", carry, g_memdup2(&connection, sizeof connection)));
}

G_GNUC_NORETURN static void serve(Client *client, const char *sandbox_id, const Route *routes,
                                  guint count)
{
    struct pollfd *fds = g_newa(struct pollfd, count);
    for (guint i = 0; i < count; i++)
        fds[i] = (struct pollfd){ routes[i].listener, POLLIN };
    for (;;) {
        poll(fds, count, -1);
        for (guint i = 0; i < count; i++)
            if (fds[i].revents)
                admit(client, sandbox_id, &routes[i]);
    }
}

bool handle_forward(Invocation *call, GError **error)
{
    guint count = call->operands->len - 1;
    const char *given = invocation_option(call, OPTION_BIND);
    const char *address = given ? given : DEFAULT_ADDRESS;
    g_autofree Route *routes = g_new(Route, count);
    for (guint i = 0; i < count; i++)
        if (!parse_route(invocation_operand(call, i + 1), &routes[i], error) ||
            !start_listening(&routes[i], address, error))
            return false;

    json_auto_t *sandbox = sandbox_get(call->client, invocation_operand(call, 0), error);
    if (!sandbox)
        return false;
    if (record_is(sandbox, "status", "deleted"))
        return fail(error, ERROR_NOT_FOUND, "the sandbox is deleted");

    for (guint i = 0; i < count; i++)
        announce(call, sandbox, &routes[i], address);
    fflush(stdout);
    serve(call->client, record_text(sandbox, "id"), routes, count);
}
