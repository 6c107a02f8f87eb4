#include "daemon/vm/transfer.h"

#include <errno.h>
#include <sys/wait.h>

#define STALL_TIMEOUT (100 * G_TIME_SPAN_SECOND)

struct Transfer {
    Stream *stream;
    char *subject;
    char blamed[256]; /* the path that a failure concerns */
    bool ends_input;  /* at the next read */
    GTimeSpan stall;
    GTimeSpan patience; /* what is left for all waits */
    gpointer owner;
    GDestroyNotify release;
    StreamEvent event;
    size_t taken; /* of the event's output */
};

Transfer *transfer_new(Stream *stream, const char *subject)
{
    if (!stream)
        return NULL;

    Transfer *transfer = g_new0(Transfer, 1);
    transfer->stream = stream;
    transfer->subject = g_strdup(subject);
    transfer->ends_input = true;
    transfer_set_patience(transfer, STALL_TIMEOUT, TRANSFER_NO_LIMIT);
    return transfer;
}

void transfer_hold(Transfer *transfer, gpointer owner, GDestroyNotify release)
{
    transfer->owner = owner;
    transfer->release = release;
}

void transfer_set_patience(Transfer *transfer, GTimeSpan stall, GTimeSpan total)
{
    transfer->stall = stall;
    transfer->patience = total;
}

void transfer_converse(Transfer *transfer)
{
    transfer->ends_input = false;
}

void transfer_free(Transfer *transfer)
{
    stream_free(transfer->stream);
    if (transfer->release)
        transfer->release(transfer->owner);
    g_free(transfer->subject);
    g_free(transfer);
}

static ErrorCode code_for(int cause)
{
    switch (cause) {
    case ENOENT:
        return ERROR_NOT_FOUND;
    case ENOSPC:
    case EDQUOT:
        return ERROR_STORAGE_FULL;
    case EIO:
    case ENOMEM:
    case EUCLEAN:
        return ERROR_NODE;
    default:
        return ERROR_INVALID_REQUEST;
    }
}

static bool check_exit(const Transfer *transfer, GError **error)
{
    int status = transfer->event.exit.status;
    if (!WIFEXITED(status))
        return fail(error, ERROR_NODE, "%s: the transfer was killed in the guest",
                    transfer->subject);

    int cause = WEXITSTATUS(status);
    const char *why = cause == FILE_NOT_REGULAR ? "Not a regular file" : g_strerror(cause);
    if (cause && transfer->blamed[0])
        return fail(error, cause == ENOENT ? ERROR_INVALID_REQUEST : code_for(cause),
                    "%s failed at '%s': %s", transfer->subject, transfer->blamed, why);
    return !cause || fail(error, code_for(cause), "%s: %s", transfer->subject, why);
}

static bool wait_until(Transfer *transfer, gint64 deadline, GError **error)
{
    gint64 start = g_get_monotonic_time();
    bool in_time =
        stream_wait(transfer->stream, NULL, start + MIN(deadline - start, transfer->patience));
    transfer->patience -= g_get_monotonic_time() - start;
    return in_time || fail(error, ERROR_NODE, "%s: the guest %s", transfer->subject,
                           transfer->patience > 0 ? "does not answer" : "takes too long");
}

static bool next_event(Transfer *transfer, GError **error)
{
    StreamEvent *event = &transfer->event;
    transfer->taken = 0;
    if (!stream_read(transfer->stream, event, error))
        return false;

    if (event->kind == STREAM_STDERR && !transfer->blamed[0]) {
        g_snprintf(transfer->blamed, sizeof transfer->blamed, "%.*s", (int)event->size,
                   event->data);
        return !transfer->blamed[0] || next_event(transfer, error);
    }
    return event->kind != STREAM_EXITED || check_exit(transfer, error);
}

static bool out_of_turn(const Transfer *transfer, GError **error)
{
    return fail(error, ERROR_NODE, "%s: the guest's answer makes no sense", transfer->subject);
}

bool transfer_write(Transfer *transfer, const void *data, size_t size, GError **error)
{
    for (gint64 deadline = g_get_monotonic_time() + transfer->stall; size;) {
        /* Before writing, since the program may rightly answer as soon as it has these bytes. */
        if (!next_event(transfer, error))
            return false;
        if (transfer->event.kind != STREAM_IDLE)
            return out_of_turn(transfer, error);

        size_t sent = stream_write(transfer->stream, data, size);
        data = (const char *)data + sent;
        size -= sent;
        if (size && !wait_until(transfer, deadline, error))
            return false;
    }
    return true;
}

static size_t unread(const Transfer *transfer)
{
    return transfer->event.kind == STREAM_STDOUT ? transfer->event.size - transfer->taken : 0;
}

bool transfer_await(Transfer *transfer, GError **error)
{
    if (transfer->ends_input)
        stream_end_input(transfer->stream);
    transfer->ends_input = false;

    for (gint64 deadline = g_get_monotonic_time() + transfer->stall; !unread(transfer);) {
        if (!next_event(transfer, error))
            return false;
        if (transfer->event.kind == STREAM_EXITED)
            break;
        if (transfer->event.kind == STREAM_STDERR)
            return out_of_turn(transfer, error);
        if (transfer->event.kind == STREAM_IDLE && !wait_until(transfer, deadline, error))
            return false;
    }
    return true;
}

gssize transfer_read(Transfer *transfer, void *data, size_t size, GError **error)
{
    size_t done = 0;
    while (done < size) {
        if (!transfer_await(transfer, error))
            return -1;
        size_t count = MIN(size - done, unread(transfer));
        if (!count)
            break;
        memcpy((char *)data + done, transfer->event.data + transfer->taken, count);
        transfer->taken += count;
        done += count;
    }
    return (gssize)done;
}

static gssize read_source(void *transfer, void *data, size_t size, GError **error)
{
    return transfer_read(transfer, data, size, error);
}

Source transfer_source(Transfer *transfer)
{
    return (Source){ transfer, read_source, (GDestroyNotify)transfer_free };
}

static bool write_sink(void *transfer, const void *data, size_t size, GError **error)
{
    return transfer_write(transfer, data, size, error);
}

Sink transfer_sink(Transfer *transfer)
{
    return (Sink){ transfer, write_sink, (GDestroyNotify)transfer_free };
}

bool transfer_finish(Transfer *transfer, GError **error)
{
    return transfer_await(transfer, error) && (!unread(transfer) || out_of_turn(transfer, error));
}
