#include "api/server.h"

#include "api/auth.h"
#include "api/idempotency.h"
#include "api/origins.h"
#include "api/routes.h"
#include "api/views.h"
#include "daemon/util/io.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>

/* Room for 1 MiB of stdin in which every byte is escaped. */
#define MAX_BODY_BYTES (8 * MIB)

/* A refused body up to this size is read and dropped, which keeps the connection usable. */
#define MAX_DROPPED_BYTES (16 * MIB)

#define MAX_CONNECTIONS 1024
#define IDLE_TIMEOUT_S 120
#define CONNECTION_MEMORY (256 * KIB)
#define DRAIN_TIME (1 * G_TIME_SPAN_SECOND)

typedef struct {
    Call call;
    GString *body;
    uint64_t dropped;
    GError *error;
} Exchange;

static gint exchanges;

static bool is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static int bind_address(const struct addrinfo *address, const char *text, GError **error)
{
    if (!is_loopback(address->ai_addr)) {
        fail(error, ERROR_INVALID_REQUEST,
             "listen: %s is not a loopback address, and keys must not travel in the clear; put a "
             "TLS proxy in front",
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

int server_listen(const char *address, char **url, GError **error)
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

    int fd = bind_address(found, address, error);
    char bound_host[NI_MAXHOST];
    char bound_port[NI_MAXSERV];
    if (fd >= 0 && getsockname(fd, found->ai_addr, &found->ai_addrlen) == 0 &&
        getnameinfo(found->ai_addr, found->ai_addrlen, bound_host, sizeof bound_host, bound_port,
                    sizeof bound_port, NI_NUMERICHOST | NI_NUMERICSERV) == 0)
        *url = g_strdup_printf(strchr(bound_host, ':') ? "http://[%s]:%s" : "http://%s:%s",
                               bound_host, bound_port);
    freeaddrinfo(found);
    return fd;
}

static struct MHD_Response *json_response(const json_t *reply)
{
    if (!reply)
        return MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);

    char *text = json_dumps(reply, JSON_COMPACT | JSON_REAL_PRECISION(10));
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "application/json");
    return response;
}

static enum MHD_Result respond(Exchange *exchange)
{
    Call *call = &exchange->call;
    unsigned status = call->route ? call->route->status : 0;
    if (exchange->error) {
        json_decref(call->reply);
        call->reply = view_error(exchange->error, &status);
    }
    if (exchange->error && status >= MHD_HTTP_INTERNAL_SERVER_ERROR)
        g_warning("%s %s: %s", call->route->method, call->route->path, exchange->error->message);

    if (!call->response)
        call->response = json_response(call->reply);
    MHD_add_response_header(call->response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(call->response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
    origin_add_headers(call);
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(call->response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    return MHD_queue_response(call->connection, status, call->response);
}

static bool fits(uint64_t size, GError **error)
{
    return size <= MAX_BODY_BYTES || fail(error, ERROR_TOO_LARGE, "the body is larger than 8 MiB");
}

static bool is_upload(const Call *call)
{
    return call->caller && call->route->begin_upload;
}

/* Many clients hold a body back until their headers are acknowledged, which the kernel would put
 * off for 40 ms. */
static void acknowledge_now(const Call *call)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(call->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    setsockopt(info->connect_fd, IPPROTO_TCP, TCP_QUICKACK, &(int){ 1 }, sizeof(int));
}

static enum MHD_Result begin(Exchange *exchange, const char *method, const char *path)
{
    Call *call = &exchange->call;
    const char *declared = call_header(call, MHD_HTTP_HEADER_CONTENT_LENGTH);
    uint64_t size = declared ? g_ascii_strtoull(declared, NULL, 10) : 0;
    acknowledge_now(call);
    if (route_find(call, method, path, &exchange->error) && auth_check(call, &exchange->error) &&
        (call->route->begin_upload ? call->route->begin_upload(call, &exchange->error)
                                   : fits(size, &exchange->error)))
        return MHD_YES;
    bool answers_early =
        (size > MAX_DROPPED_BYTES && !is_upload(call)) || call_header(call, MHD_HTTP_HEADER_EXPECT);
    return answers_early ? respond(exchange) : MHD_YES;
}

static enum MHD_Result take(Exchange *exchange, const char *data, size_t size)
{
    const Sink *upload = &exchange->call.upload;
    if (exchange->error)
        exchange->dropped += size;
    else if (upload->context)
        upload->write(upload->context, data, size, &exchange->error);
    else if (fits(exchange->body->len + size, &exchange->error))
        g_string_append_len(exchange->body, data, (gssize)size);
    /* No reply can be sent before the body ends, and an upload's failure is worth waiting for. */
    return exchange->dropped <= MAX_DROPPED_BYTES || is_upload(&exchange->call) ? MHD_YES : MHD_NO;
}

static enum MHD_Result finish(Exchange *exchange)
{
    Call *call = &exchange->call;
    if (!exchange->error &&
        body_parse(call, exchange->body->str, exchange->body->len, &exchange->error))
        idempotency_handle(call, &exchange->error);
    return respond(exchange);
}

static enum MHD_Result serve(void *service, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *data,
                             size_t *size, void **state)
{
    Exchange *exchange = *state;
    if (!exchange) {
        g_atomic_int_inc(&exchanges);
        *state = exchange = g_new(Exchange, 1);
        *exchange = (Exchange){ .call = { .service = service, .connection = connection },
                                .body = g_string_new(NULL) };
        return begin(exchange, method, path);
    }

    size_t received = *size;
    *size = 0;
    return received ? take(exchange, data, received) : finish(exchange);
}

static void end(void *unused, struct MHD_Connection *connection, void **state,
                enum MHD_RequestTerminationCode why)
{
    g_autofree Exchange *exchange = g_steal_pointer(state);
    if (!exchange)
        return;

    call_clear(&exchange->call);
    g_string_free(exchange->body, TRUE);
    g_clear_error(&exchange->error);
    g_atomic_int_add(&exchanges, -1);
}

bool server_start(Service *service, int listener, GError **error)
{
    static struct MHD_Daemon *server;
    server = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_ALLOW_UPGRADE, 0, NULL,
        NULL, serve, service, MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_NOTIFY_COMPLETED, end,
        NULL, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
        IDLE_TIMEOUT_S, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
        MHD_OPTION_END);
    return server || fail_errno(error, "cannot start the HTTP server");
}

void server_drain(void)
{
    gint64 deadline = g_get_monotonic_time() + DRAIN_TIME;
    while (g_atomic_int_get(&exchanges) && g_get_monotonic_time() < deadline)
        g_usleep(G_TIME_SPAN_MILLISECOND);
}
