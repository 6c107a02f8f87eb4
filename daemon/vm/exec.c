#include "daemon/vm/exec.h"

#include <signal.h>

/* For the last output of a command that was killed. */
#define KILL_GRACE (1 * G_TIME_SPAN_SECOND)

void exec_result_free(ExecResult *result)
{
    g_string_free(result->out.bytes, TRUE);
    g_string_free(result->err.bytes, TRUE);
    g_free(result);
}

static void keep(Output *output, const StreamEvent *event)
{
    size_t room = EXEC_MAX_OUTPUT - output->bytes->len;
    g_string_append_len(output->bytes, event->data, (gssize)MIN(event->size, room));
    output->truncated |= event->size > room;
}

ExecResult *exec_collect(Stream *stream, GBytes *input, int64_t timeout_ms, GError **error)
{
    g_autoptr(ExecResult) result = g_new0(ExecResult, 1);
    result->out.bytes = g_string_new(NULL);
    result->err.bytes = g_string_new(NULL);

    gsize unsent = 0;
    const char *next = input ? g_bytes_get_data(input, &unsent) : NULL;
    if (!unsent)
        stream_end_input(stream);

    gint64 start = g_get_monotonic_time();
    gint64 deadline = start + timeout_ms * G_TIME_SPAN_MILLISECOND;
    for (StreamEvent event = { .kind = STREAM_IDLE }; event.kind != STREAM_EXITED;) {
        if (unsent) {
            size_t sent = stream_write(stream, next, unsent);
            next += sent;
            if (!(unsent -= sent))
                stream_end_input(stream);
        }

        if (!stream_read(stream, &event, error))
            return NULL;
        if (event.kind == STREAM_EXITED) {
            result->exit = event.exit;
        } else if (event.kind != STREAM_IDLE) {
            keep(event.kind == STREAM_STDOUT ? &result->out : &result->err, &event);
        } else {
            stream_wait(stream, NULL, deadline);
        }

        if (event.kind != STREAM_EXITED && g_get_monotonic_time() >= deadline) {
            if (result->timed_out)
                break;
            result->timed_out = true;
            stream_signal(stream, SIGKILL);
            deadline += KILL_GRACE;
        }
    }
    result->duration_ms = (g_get_monotonic_time() - start) / G_TIME_SPAN_MILLISECOND;
    return g_steal_pointer(&result);
}
