/* Shared by channel.c and stream.c. */
#pragma once

#include "daemon/vm/channel.h"
#include "guest/frames.h"

struct Channel {
    char *path;
    GThread *thread;
    int wake;

    GMutex lock; /* also guards the streams */
    GCond changed;
    int socket;
    bool connected;
    Buffer greeting; /* goes first; `output` waits until the guest has answered it */
    Buffer output;
    Buffer held; /* what was sent during a freeze */
    bool holding;

    SyncMessage sync;
    bool is_ready;
    ReadyMessage ready;
    uint32_t last_freeze;
    bool owes_frozen; /* the guest has not answered the last freeze */
    bool frozen;

    GHashTable *streams; /* number -> Stream */
    uint32_t last_stream;
};

/* All of these need the lock. */

/* Append frames to channel_queue, then call channel_flush. */
Buffer *channel_queue(Channel *channel);
void channel_flush(Channel *channel);
void channel_send(Channel *channel, FrameType type, uint32_t stream, const void *payload,
                  size_t size);

void streams_receive(Channel *channel, const Frame *frame);
void streams_break(Channel *channel, ErrorCode code, const char *why);
