/* A thread for each connection reads all that QEMU sends, always: a capture taken while QEMU could
 * not write would leave the port stuck in every restore. Credits hold slow readers back instead. */
#include "daemon/util/io.h"
#include "daemon/util/random.h"
#include "daemon/vm/channel_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define FREEZE_TIMEOUT (1 * G_TIME_SPAN_SECOND)

/* After a slower answer, the time that the guest was given is out of date, and it gets the time
 * again ahead of any command. */
#define PROMPT_ANSWER (100 * G_TIME_SPAN_MILLISECOND)

Channel *channel_new(const char *socket_path)
{
    Channel *channel = g_atomic_rc_box_new(Channel);
    *channel = (Channel){ .path = g_strdup(socket_path),
                          .wake = -1,
                          .socket = -1,
                          .streams = g_hash_table_new(NULL, NULL) };
    return channel;
}

Channel *channel_ref(Channel *channel)
{
    return g_atomic_rc_box_acquire(channel);
}

static void channel_clear(gpointer data)
{
    Channel *channel = data;
    g_hash_table_unref(channel->streams);
    g_free(channel->path);
}

void channel_unref(Channel *channel)
{
    g_atomic_rc_box_release_full(channel, channel_clear);
}

Buffer *channel_queue(Channel *channel)
{
    return channel->holding ? &channel->held : &channel->output;
}

static Buffer *next_to_write(Channel *channel)
{
    return channel->greeting.size || !channel->is_ready ? &channel->greeting : &channel->output;
}

/* A guest that did not confirm the freeze gets no more bytes until the thaw. */
static bool may_write(Channel *channel)
{
    return next_to_write(channel)->size && !(channel->holding && channel->frozen);
}

static void write_output(Channel *channel)
{
    if (!may_write(channel))
        return;
    Buffer *next = next_to_write(channel);
    ssize_t sent = send(channel->socket, buffer_data(next), next->size, MSG_NOSIGNAL);
    if (sent > 0)
        buffer_consume(next, (size_t)sent);
}

void channel_flush(Channel *channel)
{
    write_output(channel);
    if (may_write(channel))
        eventfd_write(channel->wake, 1);
}

void channel_send(Channel *channel, FrameType type, uint32_t stream, const void *payload,
                  size_t size)
{
    frame_append(channel_queue(channel), type, stream, payload, size);
    channel_flush(channel);
}

static void append_time(Buffer *queue)
{
    frame_append(queue, FRAME_THAW, 0, &(int64_t){ g_get_real_time() }, sizeof(int64_t));
}

static void drop_unsent(Channel *channel)
{
    buffer_clear(&channel->greeting);
    buffer_clear(&channel->output);
    buffer_clear(&channel->held);
}

static void start_conversation(Channel *channel)
{
    drop_unsent(channel);
    channel->is_ready = false;
    channel->sync.time_us = g_get_real_time();
    random_fill(&channel->sync.nonce, sizeof channel->sync.nonce);
    random_fill(channel->sync.entropy, sizeof channel->sync.entropy);
    frame_append(&channel->greeting, FRAME_SYNC, 0, &channel->sync, sizeof channel->sync);
    channel_flush(channel);
}

/* A guest that answers only after the thaw has also read that thaw's time late. */
static void note_frozen(Channel *channel)
{
    if (channel->owes_frozen && !channel->holding)
        append_time(&channel->output);
    channel->owes_frozen = false;
    channel->frozen = true;
    g_cond_broadcast(&channel->changed);
}

static void receive(Channel *channel, const Frame *frame)
{
    if (!channel->is_ready) {
        channel->is_ready = frame->type == FRAME_READY &&
                            frame_unpack(frame, &channel->ready, sizeof channel->ready) &&
                            channel->ready.nonce == channel->sync.nonce;
        if (channel->is_ready && g_get_real_time() - channel->sync.time_us > PROMPT_ANSWER)
            append_time(&channel->greeting);
        g_cond_broadcast(&channel->changed);
    } else if (frame->type == FRAME_FROZEN) {
        if (frame->stream == channel->last_freeze)
            note_frozen(channel);
    } else {
        streams_receive(channel, frame);
    }
}

/* What follows a HELLO was sent before our answer to it, so a flood of them needs only one. */
static void receive_all(Channel *channel, Buffer *input)
{
    bool rebooted = false;
    for (Frame frame; frame_take(input, &frame);)
        if (frame.type == FRAME_HELLO)
            rebooted = true;
        else if (!rebooted)
            receive(channel, &frame);

    if (rebooted) {
        streams_break(channel, ERROR_INVALID_STATE, "the guest rebooted");
        start_conversation(channel);
    }
}

static gpointer serve(gpointer data)
{
    Channel *channel = data;
    Buffer input = { 0 };
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&channel->lock);
    while (channel->connected) {
        struct pollfd fds[] = {
            { .fd = channel->socket, .events = may_write(channel) ? POLLIN | POLLOUT : POLLIN },
            { .fd = channel->wake, .events = POLLIN },
        };
        g_mutex_unlock(&channel->lock);
        poll(fds, G_N_ELEMENTS(fds), -1);
        if (fds[1].revents)
            eventfd_read(channel->wake, &(eventfd_t){ 0 });
        ssize_t size = read(channel->socket, buffer_reserve(&input, 128 * KIB), 128 * KIB);
        bool ended = size == 0 || (size < 0 && errno != EAGAIN);
        g_mutex_lock(&channel->lock);

        input.size += (size_t)MAX(size, 0);
        receive_all(channel, &input);
        write_output(channel);
        channel->connected &= !ended;
    }

    streams_break(channel, ERROR_NODE, "the sandbox's VM ended");
    g_cond_broadcast(&channel->changed);
    buffer_clear(&input);
    return NULL;
}

static void name_guest(SyncMessage *sync, const char *sandbox_id)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, sandbox_id, -1);
    g_snprintf(sync->machine_id, sizeof sync->machine_id, "%.32s", digest);
    g_strlcpy(sync->hostname, sandbox_id, sizeof sync->hostname);
    g_strdelimit(sync->hostname, "_", '-');
}

void channel_inspect(Channel *channel)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&channel->lock);
    channel->sync.inspects = true;
}

void channel_set_network(Channel *channel, const NetworkMessage *network)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&channel->lock);
    channel->sync.network = *network;
    if (channel->connected)
        channel_send(channel, FRAME_NETWORK, 0, network, sizeof *network);
}

bool channel_connect(Channel *channel, const char *sandbox_id, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&channel->lock);
    channel->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    channel->socket = io_connect(channel->path);
    if (channel->wake < 0 || channel->socket < 0 || fcntl(channel->socket, F_SETFL, O_NONBLOCK) < 0)
        return fail(error, ERROR_NODE, "cannot reach the guest's port: %s", g_strerror(errno));

    channel->connected = true;
    channel->holding = false;
    name_guest(&channel->sync, sandbox_id);
    start_conversation(channel);
    channel->thread = g_thread_new("channel", serve, channel);
    return true;
}

/* With the lock held. */
static bool await(Channel *channel, const bool *condition, GTimeSpan timeout)
{
    gint64 deadline = g_get_monotonic_time() + timeout;
    while (channel->connected && !*condition &&
           g_cond_wait_until(&channel->changed, &channel->lock, deadline))
        continue;
    return *condition;
}

bool channel_await_ready(Channel *channel, GTimeSpan timeout, ReadyMessage *ready)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&channel->lock);
    bool answered = await(channel, &channel->is_ready, timeout);
    *ready = channel->ready;
    return answered;
}

void channel_disconnect(Channel *channel, ErrorCode code, const char *why)
{
    g_mutex_lock(&channel->lock);
    streams_break(channel, code, why);
    channel->connected = false;
    /* Unlike closing, this also works while a forked child still shares the socket. */
    shutdown(channel->socket, SHUT_RDWR);
    g_mutex_unlock(&channel->lock);

    g_clear_pointer(&channel->thread, g_thread_join);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&channel->lock);
    fd_close(&channel->socket);
    fd_close(&channel->wake);
    drop_unsent(channel);
}

bool channel_freeze(Channel *channel)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&channel->lock);
    channel->frozen = false;
    channel->owes_frozen = true;
    channel_send(channel, FRAME_FREEZE, ++channel->last_freeze, NULL, 0);
    channel->holding = true;
    bool confirmed = await(channel, &channel->frozen, FREEZE_TIMEOUT);
    channel->frozen = true;
    return confirmed;
}

void channel_thaw(Channel *channel)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&channel->lock);
    channel->holding = false;
    append_time(&channel->output);
    buffer_append(&channel->output, buffer_data(&channel->held), channel->held.size);
    buffer_clear(&channel->held);
    channel_flush(channel);
}

bool channel_is_drained(Channel *channel)
{
    int waiting = 0;
    ioctl(channel->socket, FIONREAD, &waiting);
    return waiting == 0;
}
