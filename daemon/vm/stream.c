#include "daemon/util/environment.h"
#include "daemon/util/io.h"
#include "daemon/vm/channel_internal.h"

#include <errno.h>
#include <sys/eventfd.h>

/* What may pile up for a guest that reads nothing, or that lies about its credit. */
#define MAX_UNSENT (32 * MIB)

static const char *const minimal_environment[] = {
    "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME=/root",
    "USER=root",
    "LOGNAME=root",
    "LANG=C.UTF-8",
    NULL,
};

struct Stream {
    Channel *channel;
    uint32_t number;
    char *directory;
    int changed;
    bool open; /* listed in the channel */

    size_t credit;
    Buffer received; /* frames */
    size_t unacknowledged;
    size_t consumed;
    bool announces_end; /* of its output, once */
    bool exited;
    ExitMessage exit;
    GError *failure;
};

static void append_strings(Buffer *text, char *const *strings)
{
    for (; strings && *strings; strings++)
        buffer_append(text, *strings, strlen(*strings) + 1);
}

static void encode(const Command *command, Buffer *text)
{
    g_auto(GStrv) environment = g_strdupv((char **)minimal_environment);
    if (command->terminal.rows)
        environment = g_environ_setenv(environment, "TERM", "xterm-256color", TRUE);
    environment = environment_overlay(environment, command->environment);

    append_strings(text, (char *[]){ (char *)command->directory, NULL });
    append_strings(text, command->arguments);
    append_strings(text, environment);
}

static bool has_room(Channel *channel, size_t command_size, GError **error)
{
    if (command_size > MAX_COMMAND_BYTES)
        return fail(error, ERROR_TOO_LARGE, "the command and its env together exceed 1 MiB");
    if (!channel->connected)
        return fail(error, ERROR_NODE, "the sandbox's VM ended");
    if (channel->output.size > MAX_UNSENT)
        return fail(error, ERROR_NODE, "the guest does not answer");
    return g_hash_table_size(channel->streams) < MAX_STREAMS ||
           fail(error, ERROR_CONCURRENCY_LIMIT, "the sandbox already runs %d commands",
                MAX_STREAMS);
}

static Stream *open_stream(Channel *channel, const Command *command, const Buffer *text,
                           GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&channel->lock);
    if (!has_room(channel, text->size, error))
        return NULL;
    int changed = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (changed < 0) {
        fail_errno(error, "cannot open a stream");
        return NULL;
    }

    Stream *stream = g_new(Stream, 1);
    channel->last_stream = channel->last_stream % UINT32_MAX + 1;
    *stream = (Stream){ .channel = channel_ref(channel),
                        .number = channel->last_stream,
                        .directory = g_strdup(command->directory),
                        .changed = changed,
                        .open = true,
                        .announces_end = command->program == PROGRAM_CONNECT,
                        .credit = STREAM_WINDOW };
    g_hash_table_insert(channel->streams, GUINT_TO_POINTER(stream->number), stream);

    RunMessage run = { command->program, command->arguments ? g_strv_length(command->arguments) : 0,
                       command->terminal };
    frame_append_split(channel_queue(channel), FRAME_COMMAND, stream->number, buffer_data(text),
                       text->size);
    channel_send(channel, FRAME_RUN, stream->number, &run, sizeof run);
    return stream;
}

Stream *channel_run(Channel *channel, const Command *command, GError **error)
{
    Buffer text = { 0 };
    encode(command, &text);
    Stream *stream = open_stream(channel, command, &text, error);
    buffer_clear(&text);
    return stream;
}

static void close_stream(Stream *stream)
{
    if (stream->open)
        g_hash_table_remove(stream->channel->streams, GUINT_TO_POINTER(stream->number));
    stream->open = false;
}

/* With the lock held. */
static bool can_send(Stream *stream)
{
    if (stream->open && stream->channel->output.size > MAX_UNSENT) {
        fail(&stream->failure, ERROR_NODE, "the guest does not read what it is sent");
        channel_send(stream->channel, FRAME_KILL, stream->number, NULL, 0);
        close_stream(stream);
        eventfd_write(stream->changed, 1);
    }
    return stream->open;
}

static void send_frame(Stream *stream, FrameType type, const void *payload, size_t size)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&stream->channel->lock);
    if (can_send(stream))
        channel_send(stream->channel, type, stream->number, payload, size);
}

void stream_free(Stream *stream)
{
    send_frame(stream, FRAME_KILL, NULL, 0);
    g_mutex_lock(&stream->channel->lock);
    close_stream(stream);
    g_mutex_unlock(&stream->channel->lock);

    channel_unref(stream->channel);
    fd_close(&stream->changed);
    buffer_clear(&stream->received);
    g_clear_error(&stream->failure);
    g_free(stream->directory);
    g_free(stream);
}

void streams_break(Channel *channel, ErrorCode code, const char *why)
{
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, channel->streams);
    for (Stream *stream; g_hash_table_iter_next(&iter, NULL, (gpointer *)&stream);) {
        fail(&stream->failure, code, "%s before the command ended", why);
        stream->open = false;
        eventfd_write(stream->changed, 1);
    }
    g_hash_table_remove_all(channel->streams);
}

void streams_receive(Channel *channel, const Frame *frame)
{
    Stream *stream = g_hash_table_lookup(channel->streams, GUINT_TO_POINTER(frame->stream));
    if (!stream)
        return;

    uint32_t credit;
    if (frame->type == FRAME_CREDIT && frame_unpack(frame, &credit, sizeof credit)) {
        stream->credit = MIN(stream->credit + credit, STREAM_WINDOW);
    } else if (frame->type == FRAME_EXIT &&
               frame_unpack(frame, &stream->exit, sizeof stream->exit)) {
        stream->exited = true;
        close_stream(stream);
    } else if (frame->type == FRAME_STDOUT && !frame->size && stream->announces_end) {
        stream->announces_end = false;
        frame_append(&stream->received, frame->type, 0, NULL, 0);
    } else if ((frame->type != FRAME_STDOUT && frame->type != FRAME_STDERR) || !frame->size) {
        return;
    } else if ((stream->unacknowledged += frame->size) <= STREAM_WINDOW) {
        frame_append(&stream->received, frame->type, 0, frame->payload, frame->size);
    } else {
        fail(&stream->failure, ERROR_NODE, "the guest sent more than it was allowed");
        close_stream(stream);
    }
    eventfd_write(stream->changed, 1);
}

size_t stream_write(Stream *stream, const void *data, size_t size)
{
    Channel *channel = stream->channel;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&channel->lock);
    if (!can_send(stream))
        return size;

    size = MIN(size, stream->credit);
    stream->credit -= size;
    frame_append_split(channel_queue(channel), FRAME_STDIN, stream->number, data, size);
    channel_flush(channel);
    return size;
}

void stream_end_input(Stream *stream)
{
    send_frame(stream, FRAME_STDIN, NULL, 0);
}

void stream_signal(Stream *stream, uint32_t signal)
{
    send_frame(stream, FRAME_SIGNAL, &signal, sizeof signal);
}

void stream_resize(Stream *stream, TerminalSize size)
{
    send_frame(stream, FRAME_RESIZE, &size, sizeof size);
}

static void acknowledge(Stream *stream, size_t size)
{
    stream->consumed += size;
    if (stream->consumed < STREAM_WINDOW / 4 || !can_send(stream))
        return;
    channel_send(stream->channel, FRAME_CREDIT, stream->number,
                 &(uint32_t){ (uint32_t)stream->consumed }, sizeof(uint32_t));
    stream->unacknowledged -= stream->consumed;
    stream->consumed = 0;
}

static bool check_started(const Stream *stream, GError **error)
{
    const char *why = g_strerror(CLAMP(stream->exit.status, 0, EHWPOISON));
    if (stream->exit.kind == EXIT_NO_DIRECTORY)
        return fail(error, ERROR_INVALID_REQUEST, "cwd '%s' cannot be entered: %s",
                    stream->directory, why);
    return stream->exit.kind == EXIT_RAN ||
           fail(error, ERROR_NODE, "the guest cannot start the command: %s", why);
}

bool stream_read(Stream *stream, StreamEvent *event, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&stream->channel->lock);
    Frame frame;
    if (frame_take(&stream->received, &frame)) {
        event->kind = frame.type == FRAME_STDOUT ? STREAM_STDOUT : STREAM_STDERR;
        event->size = frame.size;
        memcpy(event->data, frame.payload, frame.size);
        acknowledge(stream, frame.size);
        return true;
    }
    if (stream->failure) {
        g_propagate_error(error, g_error_copy(stream->failure));
        return false;
    }
    event->kind = stream->exited ? STREAM_EXITED : STREAM_IDLE;
    event->exit = stream->exit;
    return check_started(stream, error);
}

bool stream_wait(Stream *stream, GPollFD *other, gint64 deadline)
{
    gint64 left_ms = (deadline - g_get_monotonic_time() + 999) / 1000;
    GPollFD fds[] = { { .fd = stream->changed, .events = G_IO_IN }, { .fd = -1 } };
    if (other)
        fds[1] = *other;
    g_poll(fds, G_N_ELEMENTS(fds), (gint)CLAMP(left_ms, 0, G_MAXINT));
    if (other)
        *other = fds[1];
    eventfd_read(stream->changed, &(eventfd_t){ 0 });
    return g_get_monotonic_time() < deadline;
}
