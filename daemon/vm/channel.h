/* The host side of guest/protocol.h. The guest is hostile: nothing that it sends or withholds
 * makes a call here wait without bound, or take memory without bound.
 *
 * Connecting, disconnecting, freezing and thawing belong to the thread that works on the VM. Any
 * thread may run commands. */
#pragma once

#include "daemon/util/error.h"
#include "guest/protocol.h"

typedef struct Channel Channel;

Channel *channel_new(const char *socket_path);
Channel *channel_ref(Channel *channel);
void channel_unref(Channel *channel);

/* Starts a conversation: gives the guest the time, entropy and this sandbox's names, and thaws it.
 * The same happens again whenever the guest has rebooted. */
bool channel_connect(Channel *channel, const char *sandbox_id, GError **error);
bool channel_await_ready(Channel *channel, GTimeSpan timeout, ReadyMessage *ready);

/* From now on, a conversation leaves the workload frozen. */
void channel_inspect(Channel *channel);

/* Tells the guest now, and in every later conversation. */
void channel_set_network(Channel *channel, const NetworkMessage *network);

/* Every open stream fails with `code`, and a message that begins with `why`. */
void channel_disconnect(Channel *channel, ErrorCode code, const char *why);

/* Freezes the workload and holds back all further frames. Gives whether the agent confirmed it in
 * time, in which case no byte is under way in either direction. */
bool channel_freeze(Channel *channel);
void channel_thaw(Channel *channel);

/* Whether we have read all that QEMU sent. */
bool channel_is_drained(Channel *channel);

typedef struct {
    Program program;
    const char *directory;
    char **arguments;
    char **environment; /* laid over a minimal one */
    TerminalSize terminal;
} Command;

/* A running command, for one thread at a time. No call waits except stream_wait. */
typedef struct Stream Stream;

Stream *channel_run(Channel *channel, const Command *command, GError **error);

/* Kills the command if it has not ended. */
void stream_free(Stream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stream, stream_free)

/* Gives how much the guest had room for. */
size_t stream_write(Stream *stream, const void *data, size_t size);
void stream_end_input(Stream *stream);
void stream_signal(Stream *stream, uint32_t signal);
void stream_resize(Stream *stream, TerminalSize size);

typedef struct {
    enum {
        STREAM_IDLE,
        STREAM_STDOUT,
        STREAM_STDERR,
        STREAM_EXITED
    } kind;
    size_t size;
    char data[FRAME_MAX_BYTES];
    ExitMessage exit;
} StreamEvent;

/* Fails if the stream broke, or the command could not start. */
bool stream_read(Stream *stream, StreamEvent *event, GError **error);

/* Waits until there may be more to read or room to write, or `other`, if given, is ready. Gives
 * false once `deadline`, on the monotonic clock, has passed. */
bool stream_wait(Stream *stream, GPollFD *other, gint64 deadline);
