/* The guest's end of a real Channel. */
#pragma once

#include "daemon/vm/channel.h"
#include "guest/frames.h"

typedef struct {
    Channel *channel;
    int socket;
    Buffer received;
} Port;

/* Connects a new channel, and answers its greeting as the agent would. */
Port *port_open(void);
void port_close(Port *port);

/* Waits for the daemon's next frame. Gives false once it has hung up, or with errno set. */
bool port_receive(Port *port, Frame *frame);
void port_send(Port *port, FrameType type, uint32_t stream, const void *data, size_t size);
