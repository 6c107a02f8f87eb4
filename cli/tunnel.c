#include "cli/tunnel.h"

#include "cli/websocket.h"
#include "daemon/util/io.h"

#include <errno.h>

typedef struct {
    WebSocket *socket;
    int peer;
    bool peer_ended;
    bool is_over;

    GBytes *output; /* the message being written out */
    size_t written;
} Tunnel;

static bool take_message(Tunnel *tunnel, GBytes *message, GError **error)
{
    gsize size;
    const char *bytes = g_bytes_get_data(message, &size);
    if (bytes[0] == 'o') {
        tunnel->output = g_bytes_ref(message);
        tunnel->written = 1;
    } else if (bytes[0] == 'e') {
        shutdown(tunnel->peer, SHUT_WR);
    } else if (bytes[0] == 'q') {
        json_auto_t *exit = json_loadb(bytes + 1, size - 1, 0, NULL);
        socket_set_abortive(tunnel->peer, !exit || record_number(exit, "exit_code") != 0);
        tunnel->is_over = true;
    } else {
        return fail(error, ERROR_INVALID_STATE, "%.*s", (int)size - 1, bytes + 1);
    }
    return true;
}

/* A peer that resets the connection has done nothing wrong. */
static bool has_moved(Tunnel *tunnel, ssize_t count)
{
    tunnel->is_over |= count < 0 && errno != EAGAIN;
    return count >= 0;
}

static void write_to_peer(Tunnel *tunnel)
{
    gsize size;
    const char *bytes = g_bytes_get_data(tunnel->output, &size);
    ssize_t count = send(tunnel->peer, bytes + tunnel->written, size - tunnel->written, 0);
    if (has_moved(tunnel, count) && (tunnel->written += (size_t)count) == size)
        g_clear_pointer(&tunnel->output, g_bytes_unref);
}

static void read_from_peer(Tunnel *tunnel)
{
    char data[64 * KIB];
    ssize_t count = recv(tunnel->peer, data, sizeof data, 0);
    if (has_moved(tunnel, count))
        websocket_queue(tunnel->socket, count ? 'i' : 'e', data, (size_t)count);
    tunnel->peer_ended = count == 0;
}

static void wait_and_carry(Tunnel *tunnel)
{
    bool wants_input = websocket_flush(tunnel->socket) && !tunnel->peer_ended;
    struct pollfd fds[] = {
        { wants_input ? tunnel->peer : -1, POLLIN },
        { tunnel->output ? tunnel->peer : -1, POLLOUT },
        websocket_poll_for(tunnel->socket, !tunnel->output),
    };
    poll(fds, G_N_ELEMENTS(fds), -1);
    if (fds[0].revents)
        read_from_peer(tunnel);
    if (fds[1].revents)
        write_to_peer(tunnel);
}

static bool converse(Tunnel *tunnel, const Client *client, GError **error)
{
    while (!tunnel->is_over) {
        g_autoptr(GBytes) message = NULL;
        if (!tunnel->output && !websocket_receive(tunnel->socket, &message))
            return client_fail_dropped(client, "", error);
        if (!message)
            wait_and_carry(tunnel);
        else if (!take_message(tunnel, message, error))
            return false;
    }
    return true;
}

bool tunnel_carry(Client *client, const char *sandbox_id, int port, int peer, GError **error)
{
    socket_set_abortive(peer, true);
    g_autofree char *path = g_strdup_printf("/v1/sandboxes/%s/forward?port=%d", sandbox_id, port);
    g_autoptr(WebSocket) socket = websocket_open(client, path, "", error);
    Tunnel tunnel = { socket, peer };
    bool ended = socket && converse(&tunnel, client, error);
    g_clear_pointer(&tunnel.output, g_bytes_unref);
    return ended;
}
