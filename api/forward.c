/* The forward call. It connects first, so that a closed port is an ordinary refusal. */
#include "api/handlers.h"
#include "api/upgrade.h"

#include <errno.h>
#include <sys/wait.h>

#define CONNECT_TIMEOUT (60 * G_TIME_SPAN_SECOND)

static bool explain_exit(int status, int port, GError **error)
{
    int cause = WIFEXITED(status) ? WEXITSTATUS(status) : ECANCELED;
    if (cause == ECONNREFUSED)
        return fail(error, ERROR_INVALID_STATE, "nothing listens on port %d in the sandbox", port);
    if (cause == PROGRAM_UNKNOWN)
        return fail(error, ERROR_INVALID_STATE,
                    "the sandbox was made by a Cairn that could not forward ports; export its "
                    "files, and import them into a new one");
    return fail(error, ERROR_NODE, "the guest cannot connect to its port %d: %s", port,
                g_strerror(cause));
}

static bool await_connection(Stream *stream, int port, GError **error)
{
    gint64 deadline = g_get_monotonic_time() + CONNECT_TIMEOUT;
    for (StreamEvent event; stream_read(stream, &event, error);) {
        if (event.kind == STREAM_EXITED)
            return explain_exit(event.exit.status, port, error);
        if (event.kind == STREAM_STDOUT && event.size) {
            stream_write(stream, "", 1);
            return true;
        }
        if (g_get_monotonic_time() >= deadline)
            return fail(error, ERROR_NODE, "port %d in the sandbox does not answer", port);
        if (event.kind == STREAM_IDLE)
            stream_wait(stream, NULL, deadline);
    }
    return false;
}

bool handle_forward(Call *call, GError **error)
{
    int64_t port = 0;
    g_autofree char *answer = upgrade_prepare(call, error);
    if (!answer || !query_integer(call, "port", 1, UINT16_MAX, &port, error))
        return false;
    if (!port)
        return fail(error, ERROR_INVALID_REQUEST, "port is required");

    g_autofree char *number = g_strdup_printf("%d", (int)port);
    Command command = { PROGRAM_CONNECT, "/", (char *[]){ number, NULL } };
    g_autoptr(Stream) stream = sandbox_run(call->service, call->caller, call->id, &command, error);
    return stream && await_connection(stream, (int)port, error) &&
           upgrade_accept(call, answer, g_steal_pointer(&stream));
}
