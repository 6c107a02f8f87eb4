/* libcurl makes the connection, with TLS and proxies; the handshake is written here because
 * Debian's libcurl is built without WebSockets. */
#include "cli/websocket.h"

#include "daemon/util/io.h"
#include "daemon/util/random.h"

#include <wslay/wslay.h>

#define MAX_MESSAGE_BYTES MIB
#define MAX_ANSWER_BYTES (64 * KIB)

struct WebSocket {
    CURL *curl;
    curl_socket_t fd;
    wslay_event_context_ptr frames;
    GQueue received;
    enum {
        RECEIPT_NONE,
        RECEIPT_WANTED,
        RECEIPT_ASKED
    } receipt;
};

void socket_set_abortive(int fd, bool is_abortive)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ is_abortive }, sizeof(struct linger));
}

static bool should_retry(const WebSocket *socket, CURLcode result, short events)
{
    return result == CURLE_AGAIN && poll(&(struct pollfd){ socket->fd, events }, 1, -1) > 0;
}

static bool send_all(WebSocket *socket, const char *text)
{
    for (size_t sent, left = strlen(text); left; text += sent, left -= sent) {
        sent = 0;
        CURLcode result = curl_easy_send(socket->curl, text, left, &sent);
        if (result != CURLE_OK && !should_retry(socket, result, POLLOUT))
            return false;
    }
    return true;
}

/* One at a time, so as to leave the first frame for wslay. */
static bool receive_byte(WebSocket *socket, GString *text)
{
    char byte;
    size_t size = 0;
    while (should_retry(socket, curl_easy_recv(socket->curl, &byte, 1, &size), POLLIN))
        continue;
    return size && g_string_append_c(text, byte)->len < MAX_ANSWER_BYTES;
}

static gint64 header_number(const GString *head, const char *line_start)
{
    const char *line = strcasestr(head->str, line_start);
    return line ? g_ascii_strtoll(line + strlen(line_start), NULL, 10) : 0;
}

static long status_in(const GString *head)
{
    return strtol(head->str + strcspn(head->str, " "), NULL, 10);
}

static bool connect_anew(WebSocket *socket, Client *client, GError **error)
{
    curl_easy_cleanup(socket->curl);
    if (!(socket->curl = client_connect(client, error)))
        return false;
    curl_easy_getinfo(socket->curl, CURLINFO_ACTIVESOCKET, &socket->fd);

    /* An orderly close would wait behind input that the command may never read. */
    socket_set_abortive(socket->fd, true);
    return true;
}

static bool ask_to_upgrade(WebSocket *socket, Client *client, const char *path, const char *headers,
                           GString *head, GError **error)
{
    guchar nonce[16];
    random_fill(nonce, sizeof nonce);
    const Endpoint *endpoint = client_endpoint(client, NULL);
    g_autofree char *key = g_base64_encode(nonce, sizeof nonce);
    g_autofree char *request = g_strdup_printf(
        "GET %s%s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nConnection: Upgrade\r\n"
        "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n%s\r\n",
        endpoint->base_path, path, endpoint->authority, endpoint->key, key, headers);

    /* A request that is too long is refused before all of it is sent. */
    bool sent = send_all(socket, request);
    g_string_truncate(head, 0);
    while (!g_str_has_suffix(head->str, "\r\n\r\n"))
        if (!receive_byte(socket, head))
            return client_fail_dropped(client, sent ? "; the call may have taken effect" : "",
                                       error);
    return true;
}

static bool shake_hands(WebSocket *socket, Client *client, const char *path, const char *headers,
                        GError **error)
{
    g_autoptr(GString) head = g_string_new(NULL);
    gint64 waited_s = 0;
    do {
        if (!connect_anew(socket, client, error) ||
            !ask_to_upgrade(socket, client, path, headers, head, error))
            return false;
    } while (status_in(head) == 429 &&
             client_back_off(header_number(head, "\nRetry-After:"), &waited_s));

    long status = status_in(head);
    if (status == 101)
        return true;
    if (status == 414 || status == 431)
        return fail(error, ERROR_TOO_LARGE, "the command and its environment are too long");

    size_t size = (size_t)header_number(head, "\nContent-Length:");
    g_autoptr(GString) body = g_string_new(NULL);
    while (body->len < size && receive_byte(socket, body))
        continue;
    return client_fail_refused(client, status, body, error);
}

static ssize_t tell_wslay(wslay_event_context_ptr frames, CURLcode result, size_t size)
{
    if (result == CURLE_OK && size)
        return (ssize_t)size;
    wslay_event_set_error(frames, result == CURLE_AGAIN ? WSLAY_ERR_WOULDBLOCK
                                                        : WSLAY_ERR_CALLBACK_FAILURE);
    return -1;
}

/* Reads nothing while a message waits, which holds the guest back. */
static ssize_t read_bytes(wslay_event_context_ptr frames, uint8_t *data, size_t size, int flags,
                          void *context)
{
    WebSocket *socket = context;
    CURLcode result =
        socket->received.length ? CURLE_AGAIN : curl_easy_recv(socket->curl, data, size, &size);
    return tell_wslay(frames, result, size);
}

static ssize_t write_bytes(wslay_event_context_ptr frames, const uint8_t *data, size_t size,
                           int flags, void *context)
{
    CURLcode result = curl_easy_send(((WebSocket *)context)->curl, data, size, &size);
    return tell_wslay(frames, result, size);
}

static int make_mask(wslay_event_context_ptr frames, uint8_t *mask, size_t size, void *context)
{
    random_fill(mask, size);
    return 0;
}

static void take_message(wslay_event_context_ptr frames,
                         const struct wslay_event_on_msg_recv_arg *message, void *context)
{
    WebSocket *socket = context;
    if (message->opcode == WSLAY_PONG && socket->receipt == RECEIPT_ASKED)
        socket->receipt = RECEIPT_NONE;
    else if (message->opcode == WSLAY_BINARY_FRAME && message->msg_length)
        g_queue_push_tail(&socket->received, g_bytes_new(message->msg, message->msg_length));
}

WebSocket *websocket_open(Client *client, const char *path, const char *headers, GError **error)
{
    static const struct wslay_event_callbacks callbacks = { read_bytes, write_bytes, make_mask,
                                                            .on_msg_recv_callback = take_message };
    g_autoptr(WebSocket) socket = g_new0(WebSocket, 1);
    if (wslay_event_context_client_init(&socket->frames, &callbacks, socket) != 0)
        g_error("out of memory");
    wslay_event_config_set_max_recv_msg_length(socket->frames, MAX_MESSAGE_BYTES);
    return shake_hands(socket, client, path, headers, error) ? g_steal_pointer(&socket) : NULL;
}

void websocket_free(WebSocket *socket)
{
    g_queue_clear_full(&socket->received, (GDestroyNotify)g_bytes_unref);
    wslay_event_context_free(socket->frames);
    curl_easy_cleanup(socket->curl);
    g_free(socket);
}

void websocket_queue(WebSocket *socket, char type, const void *payload, size_t size)
{
    g_autoptr(GByteArray) bytes = g_byte_array_sized_new((guint)size + 1);
    g_byte_array_append(g_byte_array_append(bytes, (guint8 *)&type, 1), payload, (guint)size);
    struct wslay_event_msg message = { WSLAY_BINARY_FRAME, bytes->data, bytes->len };
    wslay_event_queue_msg(socket->frames, &message);
}

bool websocket_flush(WebSocket *socket)
{
    if (wslay_event_send(socket->frames) != 0 || wslay_event_want_write(socket->frames) ||
        !wslay_event_get_write_enabled(socket->frames))
        return false;
    if (socket->receipt != RECEIPT_WANTED)
        return true;

    /* Only now, since wslay sends a ping ahead of queued messages. */
    wslay_event_queue_msg(socket->frames, &(struct wslay_event_msg){ .opcode = WSLAY_PING });
    socket->receipt = RECEIPT_ASKED;
    return websocket_flush(socket);
}

bool websocket_receive(WebSocket *socket, GBytes **message)
{
    bool open = wslay_event_recv(socket->frames) == 0 && wslay_event_want_read(socket->frames);
    *message = g_queue_pop_head(&socket->received);
    return open || *message;
}

struct pollfd websocket_poll_for(WebSocket *socket, bool receiving)
{
    short events =
        (receiving ? POLLIN : 0) | (wslay_event_want_write(socket->frames) ? POLLOUT : 0);
    return (struct pollfd){ events ? socket->fd : -1, events };
}

void websocket_ask_receipt(WebSocket *socket)
{
    socket->receipt = RECEIPT_WANTED;
}

bool websocket_awaits_receipt(const WebSocket *socket)
{
    return socket->receipt != RECEIPT_NONE;
}
