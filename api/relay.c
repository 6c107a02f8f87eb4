#include "api/relay.h"

#include "api/views.h"
#include "daemon/util/io.h"
#include "guest/frames.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <wslay/wslay.h>

#define MAX_MESSAGE_BYTES MIB
#define MAX_WAITING_INPUT MIB
#define MAX_WAITING_OUTPUT (256 * KIB)
#define PING_INTERVAL (30 * G_TIME_SPAN_SECOND)

/* A client's close waits behind the input that we hold back. A ping then brings a reset. */
#define PROBE_INTERVAL (1 * G_TIME_SPAN_SECOND)

typedef struct {
    Stream *stream; /* NULL once the last message is queued */
    int socket;
    struct MHD_UpgradeResponseHandle *upgrade;
    wslay_event_context_ptr websocket;
    Buffer received; /* wslay reads in small pieces */
    Buffer input;
    enum {
        INPUT_OPEN,
        INPUT_ENDING,
        INPUT_ENDED
    } input_state;
} Relay;

static void send_message(Relay *relay, char type, const void *payload, size_t size)
{
    g_autofree uint8_t *bytes = g_malloc(size + 1);
    bytes[0] = (uint8_t)type;
    memcpy(bytes + 1, payload, size);
    wslay_event_queue_msg(relay->websocket,
                          &(struct wslay_event_msg){ WSLAY_BINARY_FRAME, bytes, size + 1 });
}

/* wslay would send a close ahead of queued messages, so that follows once they have left. */
static void end_with(Relay *relay, char type, const char *text)
{
    send_message(relay, type, text, strlen(text));
    g_clear_pointer(&relay->stream, stream_free);
    buffer_clear(&relay->input);
}

static bool resize(Relay *relay, const char *text)
{
    guint64 rows;
    guint64 columns;
    g_auto(GStrv) numbers = g_strsplit(text, " ", 2);
    if (g_strv_length(numbers) != 2 ||
        !g_ascii_string_to_unsigned(numbers[0], 10, 0, UINT16_MAX, &rows, NULL) ||
        !g_ascii_string_to_unsigned(numbers[1], 10, 0, UINT16_MAX, &columns, NULL))
        return false;

    stream_resize(relay->stream, (TerminalSize){ (uint16_t)rows, (uint16_t)columns });
    return true;
}

static bool send_signal(Relay *relay, const char *name)
{
    name += g_ascii_strncasecmp(name, "SIG", 3) == 0 ? 3 : 0;
    for (int number = 1; number < NSIG; number++)
        if (sigabbrev_np(number) && g_ascii_strcasecmp(name, sigabbrev_np(number)) == 0) {
            stream_signal(relay->stream, (uint32_t)number);
            return true;
        }
    return false;
}

/* Gives what is wrong with the message, or NULL. */
static const char *obey(Relay *relay, char type, const char *payload, size_t size)
{
    g_autofree char *text = g_strndup(payload, MIN(size, 32));
    switch (type) {
    case 'i':
        if (relay->input_state == INPUT_OPEN)
            buffer_append(&relay->input, payload, size);
        return NULL;
    case 'e':
        relay->input_state = MAX(relay->input_state, INPUT_ENDING);
        return NULL;
    case 'r':
        return resize(relay, text) ? NULL : "a resize must be \"ROWS COLS\"";
    case 's':
        return send_signal(relay, text) ? NULL : "a signal must be a name such as INT or TERM";
    default:
        return "a message must begin with i, e, r or s";
    }
}

static void take_message(wslay_event_context_ptr websocket,
                         const struct wslay_event_on_msg_recv_arg *message, void *context)
{
    Relay *relay = context;
    if (wslay_is_ctrl_frame(message->opcode) || !relay->stream)
        return;

    const char *bytes = (const char *)message->msg;
    const char *mistake = message->opcode == WSLAY_BINARY_FRAME && message->msg_length
                              ? obey(relay, bytes[0], bytes + 1, message->msg_length - 1)
                              : "a message must be binary, and begin with its type";
    if (mistake)
        end_with(relay, '!', mistake);
}

/* The second limit holds back a client that sends pings and reads no pongs. */
static bool has_room_for_input(const Relay *relay)
{
    return relay->input.size < MAX_WAITING_INPUT &&
           wslay_event_get_queued_msg_count(relay->websocket) < MAX_WAITING_OUTPUT / 4;
}

static ssize_t socket_result(wslay_event_context_ptr websocket, ssize_t size)
{
    if (size > 0)
        return size;
    wslay_event_set_error(websocket, size < 0 && errno == EAGAIN ? WSLAY_ERR_WOULDBLOCK
                                                                 : WSLAY_ERR_CALLBACK_FAILURE);
    return -1;
}

static ssize_t give_received(wslay_event_context_ptr websocket, uint8_t *data, size_t size,
                             int flags, void *context)
{
    Buffer *received = &((Relay *)context)->received;
    errno = EAGAIN;
    if (!received->size)
        return socket_result(websocket, -1);

    size = MIN(size, received->size);
    memcpy(data, buffer_data(received), size);
    buffer_consume(received, size);
    return (ssize_t)size;
}

static ssize_t write_socket(wslay_event_context_ptr websocket, const uint8_t *data, size_t size,
                            int flags, void *context)
{
    int more = flags & WSLAY_MSG_MORE ? MSG_MORE : 0;
    return socket_result(websocket,
                         send(((Relay *)context)->socket, data, size, MSG_DONTWAIT | more));
}

/* Gives false once the client is gone. */
static bool read_client(Relay *relay, const GPollFD *socket)
{
    if (socket->revents & G_IO_IN) {
        ssize_t size = recv(relay->socket, buffer_reserve(&relay->received, 128 * KIB), 128 * KIB,
                            MSG_DONTWAIT);
        if (size == 0 || (size < 0 && errno != EAGAIN))
            return false;
        relay->received.size += (size_t)MAX(size, 0);
    } else if (socket->revents & ~G_IO_OUT) {
        return false;
    }
    return wslay_event_recv(relay->websocket) == 0;
}

static void forward_input(Relay *relay)
{
    buffer_consume(&relay->input,
                   stream_write(relay->stream, buffer_data(&relay->input), relay->input.size));
    if (relay->input_state == INPUT_ENDING && !relay->input.size) {
        stream_end_input(relay->stream);
        relay->input_state = INPUT_ENDED;
    }
}

static void forward_output(Relay *relay)
{
    StreamEvent event;
    g_autoptr(GError) error = NULL;

    while (relay->stream &&
           wslay_event_get_queued_msg_length(relay->websocket) < MAX_WAITING_OUTPUT) {
        if (!stream_read(relay->stream, &event, &error)) {
            g_autofree char *text = g_utf8_make_valid(error->message, -1);
            end_with(relay, '!', text);
        } else if (event.kind == STREAM_EXITED) {
            json_auto_t *view = view_exit(&event.exit, false);
            g_autofree char *text = json_dumps(view, JSON_COMPACT);
            end_with(relay, 'q', text);
        } else if (event.kind == STREAM_IDLE) {
            return;
        } else if (!event.size) {
            send_message(relay, 'e', "", 0);
        } else {
            send_message(relay, event.kind == STREAM_STDOUT ? 'o' : 'x', event.data, event.size);
        }
    }
}

/* Gives false once `deadline` has passed. */
static bool wait_for_work(Relay *relay, GPollFD *socket, gint64 deadline)
{
    bool reads = wslay_event_want_read(relay->websocket) && has_room_for_input(relay);
    bool writes = wslay_event_want_write(relay->websocket);
    *socket = (GPollFD){ .fd = relay->socket,
                         .events = POLLRDHUP | (reads ? G_IO_IN : 0) | (writes ? G_IO_OUT : 0) };
    if (relay->stream)
        return stream_wait(relay->stream, socket, deadline);

    g_poll(socket, 1, (gint)(MAX(deadline - g_get_monotonic_time(), 0) / 1000 + 1));
    return g_get_monotonic_time() < deadline;
}

static void converse(Relay *relay)
{
    wslay_event_context_ptr websocket = relay->websocket;
    gint64 last_ping = g_get_monotonic_time();

    for (GPollFD socket = { 0 }; read_client(relay, &socket) && wslay_event_send(websocket) == 0;) {
        if (relay->stream)
            forward_input(relay);
        forward_output(relay);
        if (!relay->stream && !wslay_event_want_write(websocket))
            wslay_event_queue_close(websocket, WSLAY_CODE_NORMAL_CLOSURE, NULL, 0);
        if (!wslay_event_want_read(websocket) && !wslay_event_want_write(websocket))
            return;

        bool probes = !has_room_for_input(relay) && !wslay_event_want_write(websocket);
        if (wait_for_work(relay, &socket, last_ping + (probes ? PROBE_INTERVAL : PING_INTERVAL)))
            continue;
        if (wslay_event_get_close_sent(websocket))
            return;
        wslay_event_queue_msg(websocket, &(struct wslay_event_msg){ .opcode = WSLAY_PING });
        last_ping = g_get_monotonic_time();
    }
}

static gpointer run(gpointer data)
{
    static const struct wslay_event_callbacks callbacks = { .recv_callback = give_received,
                                                            .send_callback = write_socket,
                                                            .on_msg_recv_callback = take_message };
    g_autofree Relay *relay = data;

    setsockopt(relay->socket, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    if (wslay_event_context_server_init(&relay->websocket, &callbacks, relay) == 0) {
        wslay_event_config_set_max_recv_msg_length(relay->websocket, MAX_MESSAGE_BYTES);
        converse(relay);
        wslay_event_context_free(relay->websocket);
    }

    g_clear_pointer(&relay->stream, stream_free);
    buffer_clear(&relay->received);
    buffer_clear(&relay->input);
    MHD_upgrade_action(relay->upgrade, MHD_UPGRADE_ACTION_CLOSE);
    return NULL;
}

void relay_start(Stream *stream, int socket, const char *received, size_t size,
                 struct MHD_UpgradeResponseHandle *upgrade)
{
    Relay *relay = g_new(Relay, 1);
    *relay = (Relay){ .stream = stream, .socket = socket, .upgrade = upgrade };
    buffer_append(&relay->received, received, size);
    g_thread_unref(g_thread_new("relay", run, relay));
}
