#include "api/listener.h"

#include "daemon/util/io.h"

#include <arpa/inet.h>
#include <netdb.h>

static bool is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static int bind_address(const struct addrinfo *address, const char *text, bool tls, GError **error)
{
    if (!tls && !is_loopback(address->ai_addr)) {
        fail(error, ERROR_INVALID_REQUEST,
             "listen: %s is not a loopback address, and keys must not travel in the clear; set "
             "tls-certificate and tls-key",
             text);
        return -1;
    }

    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0) {
        fail_errno(error, "cannot listen on %s", text);
        fd_close(&fd);
    }
    return fd;
}

int listener_open(const char *address, bool tls, char **url, GError **error)
{
    g_autofree char *wanted = g_strconcat("http://", address, NULL);
    g_autofree char *host = NULL;
    int port = -1;
    struct addrinfo *found = NULL;
    g_uri_split_network(wanted, G_URI_FLAGS_NONE, NULL, &host, &port, NULL);
    g_autofree char *service = g_strdup_printf("%d", port);
    if (port < 0 ||
        getaddrinfo(host, service, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found) != 0) {
        fail(error, ERROR_INVALID_REQUEST, "listen must be like 127.0.0.1:7420, not '%s'", address);
        return -1;
    }

    int fd = bind_address(found, address, tls, error);
    char bound_host[NI_MAXHOST];
    char bound_port[NI_MAXSERV];
    if (fd >= 0 && getsockname(fd, found->ai_addr, &found->ai_addrlen) == 0 &&
        getnameinfo(found->ai_addr, found->ai_addrlen, bound_host, sizeof bound_host, bound_port,
                    sizeof bound_port, NI_NUMERICHOST | NI_NUMERICSERV) == 0)
        *url = g_strdup_printf(strchr(bound_host, ':') ? "%s://[%s]:%s" : "%s://%s:%s",
                               tls ? "https" : "http", bound_host, bound_port);
    freeaddrinfo(found);
    return fd;
}
