#include "cli/attach.h"

#include "cli/output.h"
#include "cli/signals.h"
#include "cli/websocket.h"
#include "daemon/util/io.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* A signal can be stuck behind input that the command does not read, and the news of its end
 * behind output that our reader does not. After this long we hang up, which kills it. */
#define SIGNAL_PATIENCE (5 * G_TIME_SPAN_SECOND)

typedef struct {
    const Attachment *attachment;
    WebSocket *socket;
    int signals;
    bool input_ended;

    GBytes *output; /* the message being written out */
    size_t written;

    int last_signal;
    gint64 signal_deadline;

    int exit_code; /* -1 until it is known */
    bool out_of_memory;
} Session;

static struct winsize window_size(void)
{
    struct winsize window = { 0 };
    ioctl(STDIN_FILENO, TIOCGWINSZ, &window);
    return window.ws_row && window.ws_col ? window : (struct winsize){ 24, 80 };
}

static WebSocket *start_command(Client *client, const Attachment *attachment, GError **error)
{
    struct winsize window = window_size();
    g_autoptr(GString) path = g_string_new(NULL);
    g_string_printf(path, "/v1/sandboxes/%s/attach?tty=%d&rows=%u&cols=%u", attachment->sandbox_id,
                    attachment->on_terminal, window.ws_row, window.ws_col);
    query_add(path, "cwd", attachment->directory);
    for (guint i = 0; i < attachment->n_arguments; i++)
        query_add(path, "argv", attachment->arguments[i]);

    g_autofree char *json = json_dumps(attachment->environment, JSON_COMPACT);
    g_autofree char *base64 = g_base64_encode((const guchar *)json, strlen(json));
    g_strdelimit(g_strdelimit(base64, "+", '-'), "/", '_');
    g_autofree char *header =
        g_strdup_printf("X-Zode-Env: %.*s\r\n", (int)strcspn(base64, "="), base64);
    return websocket_open(client, path->str, header, error);
}

static int signal_number(const char *name)
{
    for (int number = 1; number < NSIG; number++)
        if (g_strcmp0(sigabbrev_np(number), name) == 0)
            return number;
    return (int)(g_ascii_strtoull(name, NULL, 10) % EXIT_SIGNALLED);
}

static bool take_exit(Session *session, const char *text, GError **error)
{
    int code = -1;
    int out_of_memory = false;
    const char *signal = NULL;
    json_auto_t *exit = json_loads(text, 0, NULL);
    json_unpack(exit, "{s:i, s?s, s?b}", "exit_code", &code, "signal", &signal, "oom_killed",
                &out_of_memory);
    session->exit_code = signal ? EXIT_SIGNALLED + signal_number(signal) : code;
    session->out_of_memory = out_of_memory;
    return session->exit_code >= 0 ||
           fail(error, ERROR_INTERNAL, "the daemon did not say how the command ended");
}

static bool take_message(Session *session, GBytes *message, GError **error)
{
    gsize size;
    const char *bytes = g_bytes_get_data(message, &size);
    if (bytes[0] == 'o' || bytes[0] == 'x') {
        session->output = g_bytes_ref(message);
        session->written = 1;
        return true;
    }

    g_autofree char *text = g_strndup(bytes + 1, size - 1);
    return bytes[0] == 'q' ? take_exit(session, text, error)
                           : fail(error, ERROR_CUT_SHORT, "%s", text);
}

static int output_fd(const Session *session)
{
    if (!session->output)
        return -1;
    return *(const char *)g_bytes_get_data(session->output, NULL) == 'o' ? STDOUT_FILENO
                                                                         : STDERR_FILENO;
}

/* No more than a pipe that polled ready takes without blocking. */
static bool write_output(Session *session, GError **error)
{
    gsize size;
    const char *bytes = g_bytes_get_data(session->output, &size);
    ssize_t count =
        write(output_fd(session), bytes + session->written, MIN(size - session->written, PIPE_BUF));
    if (count < 0 && errno == EPIPE)
        session->exit_code = EXIT_SIGNALLED + SIGPIPE;
    else if (count < 0 && errno != EAGAIN)
        return fail_errno(error, "cannot write the command's output");
    else if ((session->written += (size_t)MAX(count, 0)) == size)
        g_clear_pointer(&session->output, g_bytes_unref);
    return true;
}

static bool forward_input(Session *session, GError **error)
{
    char data[64 * KIB];
    ssize_t size = read(STDIN_FILENO, data, sizeof data);

    /* nohup leaves stdin open for writing only. */
    if (size < 0 && errno != EBADF)
        return errno == EAGAIN || fail_errno(error, "cannot read the command's input");
    session->input_ended = size <= 0;
    websocket_queue(session->socket, size > 0 ? 'i' : 'e', data, (size_t)MAX(size, 0));
    return true;
}

static void forward_signal(Session *session, int number)
{
    if (number == SIGWINCH && session->attachment->on_terminal) {
        struct winsize window = window_size();
        g_autofree char *size = g_strdup_printf("%u %u", window.ws_row, window.ws_col);
        websocket_queue(session->socket, 'r', size, strlen(size));
    } else if (session->attachment->on_terminal) {
        session->exit_code = EXIT_SIGNALLED + number;
    } else if (number != SIGWINCH) {
        if (!websocket_awaits_receipt(session->socket))
            session->signal_deadline = g_get_monotonic_time() + SIGNAL_PATIENCE;
        session->last_signal = number;
        websocket_queue(session->socket, 's', sigabbrev_np(number), strlen(sigabbrev_np(number)));
        websocket_ask_receipt(session->socket);
    }
}

static bool wait_and_forward(Session *session, GError **error)
{
    bool wants_input = websocket_flush(session->socket) && !session->input_ended;
    gint64 patience_ms = -1;
    if (websocket_awaits_receipt(session->socket) &&
        (patience_ms = (session->signal_deadline - g_get_monotonic_time()) / 1000) <= 0) {
        session->exit_code = EXIT_SIGNALLED + session->last_signal;
        return true;
    }

    struct pollfd fds[] = {
        { wants_input ? STDIN_FILENO : -1, POLLIN },
        { output_fd(session), POLLOUT },
        { session->signals, POLLIN },
        websocket_poll_for(session->socket, !session->output),
    };
    poll(fds, G_N_ELEMENTS(fds), (int)patience_ms);
    for (int number; fds[2].revents && (number = signals_take(fds[2].fd));)
        forward_signal(session, number);
    return (!fds[0].revents || forward_input(session, error)) &&
           (!fds[1].revents || write_output(session, error));
}

static bool converse(Session *session, const Client *client, GError **error)
{
    while (session->exit_code < 0) {
        g_autoptr(GBytes) message = NULL;
        if (!session->output && !websocket_receive(session->socket, &message))
            return client_fail_dropped(client, " before the command ended", error);
        if (!(message ? take_message(session, message, error) : wait_and_forward(session, error)))
            return false;
    }
    return true;
}

bool attach_run(Client *client, const Attachment *attachment, int *exit_code, GError **error)
{
    output_erase_transient();
    g_autoptr(WebSocket) socket = start_command(client, attachment, error);
    if (!socket)
        return false;

    auto_fd int signals = signals_watch();
    if (signals < 0)
        return fail_errno(error, "cannot watch for signals");
    Session session = { attachment, socket, signals, .exit_code = -1 };
    forward_signal(&session, SIGWINCH); /* one may have come while the command was starting */

    struct termios cooked;
    bool is_raw = attachment->on_terminal && tcgetattr(STDIN_FILENO, &cooked) == 0;
    if (is_raw) {
        struct termios raw = cooked;
        cfmakeraw(&raw);
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    }
    bool ended = converse(&session, client, error);
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &cooked);

    g_clear_pointer(&session.output, g_bytes_unref);
    if (session.out_of_memory)
        output_notice("the sandbox ran out of memory, and a process of the command was killed");
    *exit_code = session.exit_code;
    return ended;
}
