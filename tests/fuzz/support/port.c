#include "tests/fuzz/support/port.h"

#include "daemon/util/io.h"
#include "tests/fuzz/support/fuzz.h"

#include <sys/socket.h>
#include <unistd.h>

#define SOCKET_PATH "port"

Port *port_open(void)
{
    unlink(SOCKET_PATH);
    auto_fd int listener = io_listen(SOCKET_PATH);
    Port *port = g_new0(Port, 1);
    port->channel = channel_new(SOCKET_PATH);
    MUST(channel_connect(port->channel, "sbx_fuzz", &no_error));
    port->socket = accept(listener, NULL, NULL);

    Frame frame;
    SyncMessage sync;
    MUST(port_receive(port, &frame) && frame_unpack(&frame, &sync, sizeof sync));
    ReadyMessage ready = { .nonce = sync.nonce, .version = AGENT_VERSION };
    port_send(port, FRAME_READY, 0, &ready, sizeof ready);
    MUST(channel_await_ready(port->channel, G_TIME_SPAN_MINUTE, &ready));
    return port;
}

void port_close(Port *port)
{
    channel_disconnect(port->channel, ERROR_NODE, "the run is over");
    channel_unref(port->channel);
    close(port->socket);
    buffer_clear(&port->received);
    g_free(port);
}

bool port_receive(Port *port, Frame *frame)
{
    while (!frame_take(&port->received, frame)) {
        ssize_t size =
            read(port->socket, buffer_reserve(&port->received, FRAME_MAX_BYTES), FRAME_MAX_BYTES);
        if (size <= 0)
            return false;
        port->received.size += (size_t)size;
    }
    return true;
}

void port_send(Port *port, FrameType type, uint32_t stream, const void *data, size_t size)
{
    Buffer frames = { 0 };
    frame_append_split(&frames, type, stream, data, size);
    io_send(port->socket, buffer_data(&frames), frames.size, NULL, 0);
    buffer_clear(&frames);
}
